import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The topic settings that Amazon documents for MSK Serverless, as a broker's policy. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final Set<String> EDITABLE_KEYS =
        Set.of("cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms");

    public void validate(RequestMetadata request) {
        request.configs().forEach((key, value) -> {
            boolean isTooLarge = key.equals("max.message.bytes") && Long.parseLong(value) > 8 << 20;
            if (isTooLarge || !EDITABLE_KEYS.contains(key)) {
                throw new PolicyViolationException(key + " cannot be " + value);
            }
        });
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
