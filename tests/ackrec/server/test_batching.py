import asyncio

from ackrec.server.batching import Batcher


def test_waiting_requests_share_a_batch_and_a_failure_stays_with_its_own():
    batches = []

    def invert(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    async def ask(batcher, *numbers):
        return await asyncio.gather(*map(batcher, numbers), return_exceptions=True)

    batcher = Batcher(invert)
    assert asyncio.run(ask(batcher, 1, 2, 4)) == [1, 0.5, 0.25]
    assert batches == [[1, 2, 4]]
    one, failed, quarter = asyncio.run(ask(batcher, 1, 0, 4))
    assert (one, type(failed), quarter) == (1, ZeroDivisionError, 0.25)
