from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from pydantic_ai.messages import ModelRequest

from lockstitch.agent.llm.chat_models import Connection, Models
from lockstitch.agent.llm.model_call import ModelCall
from lockstitch.config.environment import Environment
from lockstitch.config.schema import ModelEntry
from lockstitch.conversations.answer_models import Purpose
from lockstitch.db.cipher import Cipher
from slacksim import ScriptedModel


@pytest.fixture
async def server():
    async with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def open_model(server, tmp_path):
    models = Models(Environment(home=tmp_path), Cipher(Fernet.generate_key().decode()))
    addresses = {
        "anthropic": server.anthropic_url,
        "openrouter": server.openrouter_url,
        "ollama": f"{server.ollama_url}/v1",
    }

    async def open_it(model_id="openai-chat:local", **entry):
        address = addresses.get(model_id.partition(":")[0], server.openai_url)
        return await models.open_connection(
            Connection(model_id, server.api_key, address), ModelEntry(**entry)
        )

    return open_it


@pytest.fixture
def ask():
    async def run(model, messages=(), *, purpose=Purpose.STEP, on_text=None, max_tokens=8_192, **options):
        messages = messages or [ModelRequest.user_text_prompt("question")]
        call = ModelCall(model, purpose, messages, input_tokens=10, max_tokens=max_tokens, **options)
        await call.run(timedelta(seconds=30), on_text)
        return call

    return run
