from cj_adapters.kafka.interruptions import CallKey, InterruptionCounts

REQUEST, TEXT = CallKey(7), CallKey(7, 3)


def interrupt_calls(counts, *keys):
    """Return the counts that the next owner reads if the calls with `keys` never return."""
    return InterruptionCounts(counts.format_metadata(0, keys))


def test_a_request_is_over_the_limit_after_two_interruptions():
    once = interrupt_calls(InterruptionCounts(), REQUEST, REQUEST)
    twice = interrupt_calls(once, REQUEST)

    assert not once.is_over_limit(REQUEST)
    assert twice.is_over_limit(REQUEST)
    assert not twice.is_over_limit(TEXT)


def test_only_a_fatal_text_is_remembered_and_only_until_its_offset_is_committed():
    counts = InterruptionCounts("7/3=2,7=2,8/0=1,8=2")
    counts.discard_harmless(7)
    counts.discard_harmless(8)

    assert counts.format_metadata(7, []) == "7/3=2,7=2"
    assert counts.format_metadata(8, []) == ""


def test_the_metadata_fits_the_broker_s_limit_and_keeps_the_highest_counts():
    many_keys = [CallKey(10**12 + index) for index in range(1000)]
    counts = interrupt_calls(InterruptionCounts(), many_keys[-1])
    metadata = counts.format_metadata(0, many_keys)

    assert len(metadata) <= 4096
    assert InterruptionCounts(metadata).is_over_limit(many_keys[-1])
