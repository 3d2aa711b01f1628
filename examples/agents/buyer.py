"""A purchasing agent on Pydantic AI, with a tool and a memory. LLM_URL names any OpenAI-compatible server."""

import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

server = OpenAIProvider(base_url=os.environ.get("LLM_URL", "http://127.0.0.1:8080/v1"), api_key="none")
agent = Agent(
    OpenAIChatModel("local", provider=server),
    instructions="You negotiate for our company. Check a price with your tool before you agree to it.",
    model_settings={"max_tokens": int(os.environ.get("LLM_MAX_TOKENS", 400))},
)


@agent.tool_plain
def room_left(price: int, limit: int) -> str:
    """Say how a price stands against the most that you may pay."""
    return f"${limit - price} under the limit" if price <= limit else f"${price - limit} over the limit: do not agree"


class Buyer:
    """All the glue there is: Comity makes one for each seat of each trial, and calls it with what is new."""

    def __init__(self):
        self.memory = []

    async def __call__(self, text):
        result = await agent.run(text, message_history=self.memory)
        self.memory = result.all_messages()
        return result.output
