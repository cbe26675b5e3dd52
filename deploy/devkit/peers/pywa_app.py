"""pywa as a benchmark peer: it checks signatures and parses updates, stores nothing and calls nothing."""

import os

from fastapi import FastAPI
from pywa_async import WhatsApp, types

app = FastAPI()
whatsapp = WhatsApp(
    server=app,
    webhook_endpoint="/webhook",
    verify_token="unused",
    app_secret=os.environ["WHATSAPP_APP_SECRET"],
)


@whatsapp.on_message
async def on_message(_: WhatsApp, message: types.Message) -> None:
    """With no handler, pywa would not parse the update."""


@whatsapp.on_message_status
async def on_status(_: WhatsApp, status: types.MessageStatus) -> None:
    """With no handler, pywa would not parse the update."""
