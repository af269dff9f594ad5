"""The asyncio client behind the blocking one's interface, so that one test serves for both."""

import asyncio

import sennit


class Awaiting:
    def __init__(self, *arguments, **options):
        self.client = sennit.AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.run(
            getattr(self.client, name)(*arguments, **options)
        )

    def stream(self, *arguments, **options):
        replies = self.client.stream(*arguments, **options)
        with asyncio.Runner() as runner:
            loop = runner.get_loop()
            try:
                while True:
                    yield loop.run_until_complete(anext(replies))
            except StopAsyncIteration:
                return
            finally:
                loop.run_until_complete(replies.aclose())
