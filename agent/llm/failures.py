"""What a failed request means: give up, try again later, or send less."""

import re

OVERFLOW = re.compile(
    r"context[ _]length|context[ _](window|limit|size)|prompt is too long|too many (input )?tokens"
    r"|maximum number of tokens|input (is )?too long|input tokens exceed|reduce the length",
    re.IGNORECASE,
)
# No wait helps a request that is larger than a whole minute's allowance.
ABOVE_THE_RATE = re.compile(r"Request too large.*?\(TPM\): Limit (\d+)")
FILTERED = re.compile(
    r"content_filter|content (management )?policy|violating our usage policy|inappropriate content"
    r"|content exists risk",
    re.IGNORECASE,
)
OUT_OF_TURN = re.compile(r"roles must alternate|Unexpected role 'user' after")
REPLY_LIMIT = re.compile(r"max_?(completion_|output_?)?tokens", re.IGNORECASE)
MESSAGE = re.compile(r"""['"]message['"]: (['"])(.+?)\1[,}]""")  # within the body of an error
STATED_LIMITS = [
    r"maximum context length (?:is|of) (\d+)",
    r"n_ctx\W+(\d+)",
    r"context size \((\d+)",
    r"\d+(?: tokens)? > (\d+)",
    r"tokens allowed \(?(\d+)",
    r"(?:limit|context length|context window) of (?:only )?(\d+) tokens",
]


class ModelFailure(Exception):
    """Its text is for the user."""


class Passing(ModelFailure):
    """Worth another try."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Overflow(ModelFailure):
    def __init__(self, message: str, limit: int | None, *, is_guess: bool = False) -> None:
        super().__init__(message)
        self.limit, self.is_guess = limit, is_guess or limit is None


class StaleThinking(Passing):
    """The provider refuses thinking that was written before something in the request changed."""


class OutOfTurn(Passing):
    """The server takes only a conversation in which the user and the model speak in turn."""


class Filtered(ModelFailure):
    """The provider's content filter objects to something in the request, and would again."""


def filtered(model: str, said: str = "") -> Filtered:
    return Filtered(f"The content filter of {model} refused the request.{said}")


def failure(model: str, status: int | None, detail: str, retry_after: float | None = None) -> ModelFailure:
    """`status` is None where no HTTP status came with the error."""
    message = MESSAGE.search(detail)
    said = f" It said: {(message[2] if message else detail)[:400]}" if detail else ""
    if allowance := ABOVE_THE_RATE.search(detail):
        problem = f"{model} refused the request as larger than the account's rate limit.{said}"
        return Overflow(problem, int(allowance[1]), is_guess=True)
    if OUT_OF_TURN.search(detail):
        return OutOfTurn(f"{model} needs the user and the model to speak in turn.{said}", 0)
    if status != 429 and (OVERFLOW.search(detail) or status == 413):
        return Overflow(f"{model} refused the request as too long.{said}", _stated_limit(detail))
    if status in (400, None) and FILTERED.search(detail):
        return filtered(model, said)
    if status in (401, 403) or "API_KEY_INVALID" in detail:
        # What a provider says here can quote part of the key.
        return ModelFailure(
            f"{model} refused the API key (HTTP {status}). Check the key in admin under Models, or in the"
            " provider's environment variable, then ask again."
        )
    if status == 404:
        return ModelFailure(f"{model} was not found (HTTP 404). Check its name and base URL.{said}")
    if status == 402 or "insufficient_quota" in detail:
        return ModelFailure(f"The account for {model} is out of credit.{said}")
    if status == 429:
        return Passing(f"{model} is rate-limited (HTTP 429).{said}", retry_after)
    if status is None:
        return Passing(f"{model} could not be reached, or broke off. Is its server running?{said}")
    if status in (408, 409) or status >= 500:
        return Passing(f"{model} failed (HTTP {status}).{said}", retry_after)
    if "thinking" in detail and ("signature" in detail or "modified" in detail):
        return StaleThinking(f"{model} refused its own earlier thinking.{said}", 0)
    advice = (
        " An admin can lower the reply reserve in Assistant limits." if REPLY_LIMIT.search(detail) else ""
    )
    return ModelFailure(f"{model} refused the request (HTTP {status}).{advice}{said}")


def _stated_limit(detail: str) -> int | None:
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", detail)
    return next((int(found[1]) for rule in STATED_LIMITS if (found := re.search(rule, plain))), None)
