"""When a request to an agent may be sent again."""

from collections.abc import Awaitable, Callable

from comity.core.calls import SessionLost
from comity.core.requests import Reply, Request
from comity.models.retrying import Trouble, with_retries

# In place of an HTTP status: no connection was made.
UNSENT = -1
_TURNED_AWAY = (UNSENT, 429)


async def answer_with_retries(name: str, request: Request, attempt: Callable[[], Awaitable[Reply | Trouble]]) -> Reply:
    """Within a session, only a request that was turned away is sent again. Any other may have been heard."""

    async def at_most_once() -> Reply | Trouble:
        outcome = await attempt()
        if isinstance(outcome, Trouble) and outcome.kind == "retry" and outcome.status not in _TURNED_AWAY:
            raise SessionLost(f"{name}: {outcome.words}", outcome.wait)
        return outcome

    return await with_retries(name, at_most_once if request.session else attempt)
