"""The parts of `AutoCross`, a two-stage recommender.

Retrievers score items for a `Query`, and a blend of them picks the candidates. Feature makers
describe those, and a ranker orders them. `protocols` states what each kind of part must do,
`defaults` lists the parts that given data get, and `training` learns the rest on held-out rows.
"""
