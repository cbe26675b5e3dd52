"""pywa as a benchmark peer: it checks signatures and parses updates, stores nothing and calls nothing."""

import os

from fastapi import FastAPI
from pywa_async.client import WhatsApp
from pywa_async.handlers import MessageHandler, MessageStatusHandler

app = FastAPI()
whatsapp = WhatsApp(
    server=app,
    webhook_endpoint="/webhook",
    verify_token="unused",
    app_secret=os.environ["WHATSAPP_APP_SECRET"],
)


async def ignore(_client: object, _update: object) -> None:
    """With no handler, pywa would not parse the update."""


whatsapp.add_handlers(MessageHandler(ignore), MessageStatusHandler(ignore))
