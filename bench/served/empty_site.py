from flask import Flask, request

app = Flask(__name__)


@app.post("/")
def nothing() -> str:
    request.get_data()
    return "ok"
