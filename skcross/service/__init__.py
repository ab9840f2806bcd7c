"""Answer HTTP requests from a saved model. It needs the ``serve`` extra.

`server` supervises the workers, and `publishing` hands them each sound version of the file. In a
`worker`, `app` holds the routes, `schemas` checks the requests, `batching` joins those that arrive
together, `model` answers them with the help of `ids`, and `monitoring` counts.
"""

from skcross.service.server import serve

__all__ = ["serve"]
