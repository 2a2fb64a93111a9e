"""The server of the what-if page. It answers this machine only, and only with its token."""

import html
import json
import secrets
import socket
import threading
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from markupsafe import Markup

from evenhand.errors import InputError, require
from evenhand.explorer.gathering import gather
from evenhand.explorer.views import Views
from evenhand.explorer.world import World
from evenhand.measure.criteria import DEFAULT_CONFIDENCE
from evenhand.measure.options import require_count
from evenhand.progress import working
from evenhand.report import page
from evenhand.report.page import script_hash

if TYPE_CHECKING:
    from starlette.applications import Starlette

HOST = "127.0.0.1"
MOST_REQUEST_BYTES = 2**18
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@cache
def _scripts() -> list[str]:
    """Vega, from vl-convert's own bundle, and our script. Nothing loads from anywhere else."""
    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg] # its stub lacks the default
    return [bundle, _asset("explorer.js")]


def _asset(name: str) -> Markup:
    return page.asset(name, "evenhand.explorer")


def _page(world: World) -> tuple[str, str]:
    """The page, and the security policy that goes with it."""
    scripts = _scripts()
    allowed = " ".join(f"'sha256-{script_hash(script)}'" for script in scripts)
    # Vega compiles its expressions, which needs 'unsafe-eval'.
    policy = (
        "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src 'unsafe-eval' {allowed}"
    )
    template = page.environment().from_string(_asset("explorer.html"))
    styles = page.asset("page.css") + _asset("explorer.css")
    return template.render(world=world, style=styles, scripts=list(map(Markup, scripts))), policy


def application(world: World, token: str) -> "Starlette":
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, JSONResponse, Response
    from starlette.routing import Route

    views, one_at_a_time = Views(world), threading.Lock()  # a user's model may not be thread-safe

    def refusal(status: int, text: str) -> Response:
        return JSONResponse({"error": text}, status, _HEADERS)

    def trusted(given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), token.encode())

    def front(request: Request) -> Response:
        if not trusted(request.query_params.get("token")):
            return refusal(403, "Open the whole address that Evenhand printed, with its token.")
        content, policy = _page(world)
        return HTMLResponse(content, headers=_HEADERS | {"Content-Security-Policy": policy})

    def answer(name: str, body: bytes) -> Response:
        try:
            with one_at_a_time:
                return JSONResponse(getattr(views, name)(json.loads(body)), headers=_HEADERS)
        except InputError as error:  # the user's own slip, which the page shows in place
            return refusal(200, str(error))
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            return refusal(400, f"The request could not be answered: {error!r}")

    async def view(request: Request) -> Response:
        if not trusted(request.headers.get("x-token")):
            return refusal(403, "The token is missing or wrong.")
        if (name := request.path_params["name"]) not in Views.NAMES:
            return refusal(404, "There is no such view.")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_REQUEST_BYTES:
                return refusal(413, "The request is too large.")
        return await run_in_threadpool(answer, name, body)

    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False)
    return Starlette(
        routes=[Route("/", front), Route("/view/{name}", view, methods=["POST"])],
        middleware=[hosts],
    )


class Explorer:
    """A running what-if page. Open `url`, or show this object in a notebook."""

    def __init__(self, world: World, port: int) -> None:
        uvicorn = require("uvicorn", "explore")
        require_count("--port", port, 0, 65_535)
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            raise InputError(
                f"Cannot use port {port}: {error.strerror}. Leave out --port."
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        settings = uvicorn.Config(
            application(world, token), log_config=None, access_log=False, ws="none", lifespan="off"
        )
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Keep serving until Ctrl-C."""
        try:
            while self._thread.is_alive():
                self._thread.join(0.2)  # Polars' signal handler would restart an endless wait
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        """Shut the page's server down."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"The what-if page is at {self.url}"

    def _repr_html_(self) -> str:
        style = "width:100%;height:860px;border:0"
        return f'<iframe src="{html.escape(self.url)}" title="What if" style="{style}"></iframe>'


def explore(
    model: Any = None,
    data: Any = None,
    *,
    label: str | None = None,
    groups: Any = None,
    score: Any = None,
    decision: Any = None,
    threshold: float | None = None,
    task: str | None = None,
    graph: Mapping[str, Any] | None = None,
    positive: Any = None,
    punitive: bool = False,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    sheet: str | None = None,
    decimal: str | None = None,
    port: int = 0,
) -> Explorer:
    """Start the what-if page in the background. In a script, call `wait()` on the result.

    Args:
        model: A fitted model or a function; or a list or a mapping of two, to compare them.
        data: A path or a frame, with the model's inputs.
        label: The true outcome's column.
        groups: The protected attributes, for the flip test and the first slices.
        score: One or two columns of scores, in place of a model.
        decision: One or two columns of decisions, classes or predicted amounts, likewise.
        graph: Each affected column's parents, for the causal counterfactual.
        port: By default, any free one.

    The other options are those of `audit`. For example,
    `explore(model, "loans.csv", label="repaid", groups="sex").wait()`.
    """
    options = dict(locals())
    require("starlette", "explore")
    with working("Scoring everyone"):
        world = gather(model, data, options)
    world.rules  # noqa: B018 - refuse bad limits now, and not on the page
    return Explorer(world, port)
