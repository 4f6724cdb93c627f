"""The running gateway: the asyncio workers that carry out the core's decisions with the journal and the drivers."""
