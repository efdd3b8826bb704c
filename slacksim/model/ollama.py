"""Ollama: what its own API says of a model's window, and what its OpenAI API passes over in silence."""

from aiohttp import web

from slacksim.model.request import ModelRequest


class Ollama:
    def __init__(self) -> None:
        self.window = 4_096
        # Older versions do not.
        self.reports_its_window = True
        self.dropped_turns = 0
        self._loaded: set[str] = set()

    def routes(self, root: str) -> list[web.RouteDef]:
        return [
            web.get(f"{root}/api/ps", self._list_loaded),
            web.post(f"{root}/api/show", self._show),
            web.post(f"{root}/api/chat", self._load),
        ]

    def take(self, request: ModelRequest) -> None:
        """Leaves of a request what the model gets to see."""
        for ignored in ("max_completion_tokens", "tool_choice"):
            request.body.pop(ignored, None)
        while len(request.turns) > 1 and request.input_tokens > self.window:
            del request.turns[0]
            self.dropped_turns += 1

    async def _list_loaded(self, _: web.Request) -> web.Response:
        window = {"context_length": self.window} if self.reports_its_window else {}
        return web.json_response(
            {"models": [{"name": name, "model": name} | window for name in self._loaded]}
        )

    async def _show(self, _: web.Request) -> web.Response:
        return web.json_response(
            {"model_info": {"general.architecture": "llama", "llama.context_length": 131_072}}
        )

    async def _load(self, http: web.Request) -> web.Response:
        name = (await http.json())["model"]
        self._loaded.add(name if ":" in name else f"{name}:latest")
        return web.json_response({"model": name, "done": True, "done_reason": "load"})
