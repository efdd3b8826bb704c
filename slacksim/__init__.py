"""A strict Slack simulator and a scripted model server, for tests, demos and benchmarks."""

from slacksim.delivery import Delivery
from slacksim.faults import Gate
from slacksim.files import Download, File
from slacksim.model.images import IMAGE_REFUSED, Draw, ImageRequest, png
from slacksim.model.media import InputFile
from slacksim.model.request import ModelRequest, Turn
from slacksim.model.script import Call, Fail, Say, Stream
from slacksim.model.server import ScriptedModel
from slacksim.records import ApiCall, Ephemeral, Home, Message, Modal, Task
from slacksim.sim import SlackSim

__all__ = [
    "IMAGE_REFUSED",
    "ApiCall",
    "Call",
    "Delivery",
    "Download",
    "Draw",
    "Ephemeral",
    "Fail",
    "File",
    "Gate",
    "Home",
    "ImageRequest",
    "InputFile",
    "Message",
    "Modal",
    "ModelRequest",
    "Say",
    "ScriptedModel",
    "SlackSim",
    "Stream",
    "Task",
    "Turn",
    "png",
]
