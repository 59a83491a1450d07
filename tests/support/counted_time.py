"""A stand-in for the quantizer's clock, so that no test depends on what a timing decides."""

from ulna import _native


def counted_time(trials, seconds, integer_cost=0.25):
    """Counts the arithmetic and the bytes in each model's plan."""

    def cost(step):
        return step["operations"] * (integer_cost if step["integer"] else 1) + step["bytes"] / 4 + 1

    return [1e-11 * sum(map(cost, _native.plan(session, feed)["steps"])) for session, feed in trials]
