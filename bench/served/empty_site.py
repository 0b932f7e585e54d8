"""Serves one Flask route that only reads the request, to measure the web server alone."""

from flask import Flask, request

app = Flask(__name__)


@app.post("/")
def nothing() -> str:
    request.get_data()
    return "ok"
