"""A bot written for Meta's own webhooks. It prints what it hears, and calls nothing."""

import os

import uvicorn
from fastapi import FastAPI
from pywa import WhatsApp, types

app = FastAPI()
whatsapp = WhatsApp(server=app, verify_token="unused", app_secret=os.environ["WHATSAPP_APP_SECRET"])


@whatsapp.on_message()
def hear(_client, message: types.Message):
    print("heard", message.text, flush=True)


uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]), log_level="warning")
