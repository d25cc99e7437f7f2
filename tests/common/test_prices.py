import pytest

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.prices import Price, parse_price


def parsed(text):
    return parse_price(yamlfile.parse(text.encode(), "prices.yaml"))


def test_cache_reads_and_writes_have_prices_of_their_own():
    sonnet = Price(3, 15, 0.3, 3.75)
    assert sonnet.cost(101_000, 100, cache_write_tokens=100_000) == pytest.approx(0.3795)  # as Hermes prices it
    assert sonnet.cost(101_000, 100, cached_tokens=100_000) == pytest.approx(0.0345)


def test_cache_prices_default_to_the_price_of_input():
    assert parsed("{input: 3, output: 15}") == Price(3, 15, 3, 3)
    assert parsed("{input: 3, output: 15, cached: 0.3, cache_write: 3.75}") == Price(3, 15, 0.3, 3.75)


def test_a_price_needs_input_and_output():
    with pytest.raises(BadFile, match="output"):
        parsed("{input: 3}")
