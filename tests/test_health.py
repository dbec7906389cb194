import itertools

from edge.health import back_off_s


def test_retries_slow_down_but_never_end_or_wait_over_a_second():
    delays_s = list(itertools.islice(back_off_s(), 1000))
    assert len(delays_s) == 1000 and delays_s == sorted(delays_s)
    assert 0 < delays_s[0] < delays_s[-1] <= 1
