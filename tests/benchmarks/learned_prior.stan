// The default model, as a timing baseline. `centred` selects the parameterisation.
data {
  int submission_count;
  int judgment_count;
  int component_count;
  vector[submission_count] z;
  matrix[submission_count, component_count] components;
  array[judgment_count] int winner;
  array[judgment_count] int loser;
  int<lower=0, upper=1> centred;
}
parameters {
  real beta;
  real<lower=0> gamma;
  real<lower=0> tau;
  vector[component_count] a;
  vector[submission_count] latent;
}
model {
  real bounded_tau = pow(pow(tau, -4) + pow(6.0, -4), -0.25);
  vector[submission_count] prior_mean = (bounded_tau * beta) * z + components * (bounded_tau * gamma * a);
  vector[submission_count] theta = centred ? latent : prior_mean + bounded_tau * latent;
  beta ~ normal(0.7, 1.1);
  gamma ~ normal(0, 0.55);
  tau ~ lognormal(-1, 1);
  a ~ std_normal();
  if (centred) {
    latent ~ student_t(8, prior_mean, bounded_tau);
  } else {
    latent ~ student_t(8, 0, 1);
  }
  1 ~ bernoulli_logit(theta[winner] - theta[loser]);
}
