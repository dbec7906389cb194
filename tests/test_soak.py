import pytest

from benchmarks.soak import Usage, growth, soak

STEADY = Usage(200, 80, 36, 25)


def test_a_short_flight_with_reconnects_and_every_output_leaks_nothing(here):
    legs = list(soak(here, frames=300, legs=4))
    assert not growth(legs), legs


@pytest.mark.parametrize("field", Usage._fields)
def test_growth_after_the_warm_up_is_noticed(field):
    legs = [STEADY._replace(**{field: (1 + 0.03 * n) * getattr(STEADY, field)}) for n in range(5)]
    assert growth(legs) == [field] and not growth(legs[:1] + legs[-1:] * 4)
