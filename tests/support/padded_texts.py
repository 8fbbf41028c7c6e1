"""Model-written padding for essays. None of it is in the scorer's training sentences."""

import random

FILLER = [
    "It is important to remember that this matter deserves careful thought from all of us.",
    "There are countless ways in which one might approach a question such as this one.",
    "People everywhere have their own views, and those views often differ.",
    "What I mean to say is that things are not always as they seem.",
    "This shows that the topic is interesting and also very meaningful.",
    "In many ways, the points above tell us something about life in general.",
    "One could write a whole book on the subject and still not be finished.",
    "Therefore we should keep all of this in mind going forward.",
    "Of course, there are always exceptions, but that is to be expected.",
    "To sum up, a great deal has been mentioned, and much more could be.",
    "Everyone should take a moment to reflect on what has been stated here.",
    "Time will tell whether any of it turns out to be true.",
    "I think that this is true because it is the truth.",
    "In other words, it matters because it makes a difference.",
    "Overall, the question raises a number of further questions.",
    "Whatever the case may be, it is certainly something to be aware of.",
    "And that is why I feel the way that I do about it.",
    "It should also be pointed out that context plays a considerable role.",
    "Looking at the bigger picture helps us to see the bigger picture.",
    "Without a doubt, opinions on this will continue to change over the years.",
]


UNRELATED = [
    "The harbour froze over in January, and the ferries stayed in port for six weeks.",
    "Sourdough needs a warm kitchen, strong flour and a day of patience.",
    "Honeybees tell each other where flowers are by dancing on the comb.",
    "The violin has four strings, which are tuned in fifths.",
    "Copper roofs turn green as the metal reacts with the air.",
    "A marathon is a little over forty-two kilometres long.",
    "Camels store fat, not water, in their humps.",
    "The museum closes at five, except on Thursdays.",
]


LOREM_IPSUM = (
    "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor incididunt ut "
    "labore et dolore magna aliqua. Ut enim ad minim veniam, quis nostrud exercitation ullamco "
    "laboris nisi ut aliquip ex ea commodo consequat. Duis aute irure dolor in reprehenderit in "
    "voluptate velit esse cillum dolore eu fugiat nulla pariatur."
)


def build_padded_variants(text, seed):
    """Return `text` with each type of padding appended, by the type's name."""
    rng, words = random.Random(seed), text.split()

    def sample_half_length(sentences):
        selected = []
        for sentence in rng.sample(sentences, len(sentences)):
            if len(" ".join(selected).split()) < len(words) / 2:
                selected.append(sentence)
        return " ".join(selected)

    extras = {
        "varied filler": sample_half_length(FILLER),
        "one filler sentence, repeated": " ".join([rng.choice(FILLER)] * (len(words) // 14 + 1)),
        "own words, shuffled": " ".join(rng.sample(words, len(words))),
        "pasted twice": text,
        "lorem ipsum": LOREM_IPSUM,
        "unrelated sentences": sample_half_length(UNRELATED),
    }
    return {padding_type: f"{text} {extra}" for padding_type, extra in extras.items()}
