"""The server that one would write over implicit, with a threaded route and an asynchronous one."""

import os

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy import sparse

folder = os.environ["FACTORS"]
saved, seen = np.load(f"{folder}/factors.npz"), sparse.load_npz(f"{folder}/seen.npz")
model = AlternatingLeastSquares(saved["users"].shape[1], num_threads=1)
model.user_factors, model.item_factors = saved["users"], saved["items"]
code_of = {user: code for code, user in enumerate(saved["user_ids"].tolist())}
item_ids = saved["item_ids"]
app = FastAPI()


class Request(BaseModel):
    users: list[int]
    k: int = 10


@app.post("/threaded")
def threaded(request: Request) -> dict:  # With a return type, FastAPI writes JSON much faster.
    rows = []
    for user in request.users:
        code = code_of[user]
        items, scores = model.recommend(code, seen[code], N=request.k)
        places = enumerate(zip(item_ids[items].tolist(), scores.tolist(), strict=True), 1)
        rows += [
            {"user": user, "item": item, "domain": "default", "score": score, "rank": rank}
            for rank, (item, score) in places
        ]
    return {"recommendations": rows}


@app.post("/asynchronous")
async def asynchronous(request: Request) -> dict:
    return threaded(request)
