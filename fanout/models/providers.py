"""How providers differ. Code elsewhere reads these columns and never asks for a provider's name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal
from urllib.parse import urlsplit

from fanout.models import schemas
from fanout.models.quirks import Quirk

HALF = Fraction(1, 2)
_MB = 10**6


@dataclass(frozen=True, slots=True)
class BatchLimits:
    """The most lines in one batch, and the most bytes."""

    lines: int
    size: int


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    key_env: str
    url: str | None = None
    url_env: str | None = None
    # Matches the `host:port` of a URL that is this provider's.
    address: str | None = None
    # A service needs a key and refuses a prompt that is too long. A local server is free.
    kind: Literal["service", "local", "unknown"] = "service"
    # Its names in the price list.
    listed_as: tuple[str, ...] = ()
    # Chat completions' field for the output cap. A server ignores the wrong one in silence.
    cap_field: str = "max_tokens"
    # OpenAI's own API: sent by its SDK, and the newer models are called through Responses.
    native: bool = False
    fixed: tuple[tuple[str, object], ...] = ()
    key_header: str | None = None
    # The path to use when a URL stops short of it.
    path: str = ""
    # Assumed for a model that the price list does not know.
    context_window: int = 32_768
    # Streams carry usage unasked, and asking for it is an error.
    streams_usage: bool = False
    caps_reasoning: bool = True
    # It serves OpenAI's newer models, and takes their marks for what to cache.
    breakpoints: bool = False
    # With a dated `api-version`, a call goes to a path that names the model's deployment.
    deployments: bool = False
    # Its own API is Anthropic's, and it serves chat completions only for trying things out.
    messages: bool = False
    # Headers that choose a part of the account, each with the variable that holds it.
    scope: tuple[tuple[str, str], ...] = ()
    quirks: frozenset[Quirk] = frozenset()
    # What it can enforce of a reply's schema in OpenAI's APIs, and a pattern for which models.
    grammar: schemas.Grammar | None = None
    grammar_models: str = ""
    # It keeps prefixes unasked, and charges less to read them.
    caches: bool = False
    # The part of the usual price that its flex tier costs, if it has one.
    flex: Fraction | None = None
    # It refuses a flex call sooner than serve it at the usual price.
    keeps_flex: bool = False
    batch_limits: BatchLimits | None = None
    # Cached input costs less in a batch too.
    caches_in_batches: bool = True


COMPATIBLE = Provider(
    "compatible",
    "OPENAI_API_KEY",
    url_env="OPENAI_BASE_URL",
    kind="unknown",
    listed_as=("openai", "anthropic", "google", "x-ai", "deepseek", "mistral"),
    context_window=8_192,
    flex=HALF,
    batch_limits=BatchLimits(50_000, 100 * _MB),
)
OPENAI = Provider(
    "openai",
    "OPENAI_API_KEY",
    "https://api.openai.com/v1",
    url_env="OPENAI_BASE_URL",
    address=r"(\w+\.)?api\.openai\.com",
    listed_as=("openai",),
    flex=HALF,
    batch_limits=BatchLimits(50_000, 200 * _MB),
    grammar=schemas.OPENAI,
    caches=True,
    cap_field="max_completion_tokens",
    native=True,
    breakpoints=True,
    # A project's default tier may cost more than the price list says.
    fixed=(("service_tier", "default"), ("store", False)),
)
AZURE = Provider(
    "azure",
    "AZURE_OPENAI_API_KEY",
    url_env="AZURE_OPENAI_ENDPOINT",
    address=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    listed_as=("azure",),
    flex=HALF,
    batch_limits=BatchLimits(100_000, 200 * _MB),
    grammar=schemas.OPENAI,
    caches=True,
    cap_field="max_completion_tokens",
    native=True,
    breakpoints=True,
    deployments=True,
    key_header="api-key",
    path="/openai/v1",
)
_OTHERS = (
    Provider(
        "openrouter",
        "OPENROUTER_API_KEY",
        "https://openrouter.ai/api/v1",
        address=r"openrouter\.ai",
        listed_as=("openrouter",),
        flex=HALF,
        grammar=schemas.LIKE_OPENAI,
        cap_field="max_completion_tokens",
        breakpoints=True,
        # Or else it drops the middle of a long prompt for models with a small context.
        fixed=(("transforms", ()),),
    ),
    Provider(
        "anthropic",
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com/v1",
        address=r"api\.anthropic\.com",
        listed_as=("anthropic",),
        batch_limits=BatchLimits(100_000, 256 * _MB),
        messages=True,
        scope=(("anthropic-workspace-id", "ANTHROPIC_WORKSPACE_ID"),),
    ),
    Provider(
        "gemini",
        "GEMINI_API_KEY",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        address=r"generativelanguage\.googleapis\.com",
        listed_as=("google",),
        flex=HALF,
        keeps_flex=True,
        grammar=schemas.PLAIN,
        caches=True,
    ),
    Provider(
        "deepseek",
        "DEEPSEEK_API_KEY",
        "https://api.deepseek.com/v1",
        address=r"api\.deepseek\.com",
        listed_as=("deepseek",),
        caches=True,
        quirks=frozenset({Quirk.REASONING_ON_EVERY_TURN}),
    ),
    Provider(
        "groq",
        "GROQ_API_KEY",
        "https://api.groq.com/openai/v1",
        address=r"api\.groq\.com",
        listed_as=("groq",),
        flex=Fraction(1),
        batch_limits=BatchLimits(50_000, 100 * _MB),
        caches_in_batches=False,
        grammar=schemas.LIKE_OPENAI,
        grammar_models=r"gpt-oss|qwen3\.[8-9]",
    ),
    Provider(
        "mistral",
        "MISTRAL_API_KEY",
        "https://api.mistral.ai/v1",
        address=r"api\.mistral\.ai",
        listed_as=("mistral",),
        grammar=schemas.LIKE_OPENAI,
        streams_usage=True,
        quirks=frozenset({Quirk.TURN_AFTER_TOOL}),
    ),
    Provider(
        "xai",
        "XAI_API_KEY",
        "https://api.x.ai/v1",
        address=r"(.+\.)?api\.x\.ai",
        listed_as=("x-ai",),
        grammar=schemas.LIKE_OPENAI,
        caps_reasoning=False,
    ),
    Provider(
        "ollama",
        "OLLAMA_API_KEY",
        "http://127.0.0.1:11434/v1",
        address=r".+:11434",
        kind="local",
        grammar=schemas.PLAIN,
        path="/v1",
        context_window=4_096,
    ),
    Provider(
        "vllm",
        "VLLM_API_KEY",
        "http://127.0.0.1:8000/v1",
        kind="local",
        grammar=schemas.PLAIN,
        path="/v1",
        context_window=8_192,
    ),
    Provider(
        "llama.cpp",
        "LLAMA_API_KEY",
        "http://127.0.0.1:8080/v1",
        kind="local",
        grammar=schemas.PLAIN,
        path="/v1",
        context_window=4_096,
    ),
)
PROVIDERS = {provider.name: provider for provider in (OPENAI, AZURE, *_OTHERS, COMPATIBLE)}

# What follows the colon in Ollama's names: `mistral:7b` is a model, not Mistral's "7b".
_TAG = re.compile(r"latest$|instruct$|v?[\dx.]+b?(-|$)")


def split_name(name: str) -> tuple[Provider | None, str]:
    """Take the provider off `groq:llama-3.3-70b`. Any other colon is part of the model's name."""
    prefix, colon, rest = name.partition(":")
    if colon and prefix.lower() in PROVIDERS and not _TAG.match(rest):
        return PROVIDERS[prefix.lower()], rest
    return None, name


def provider_at(url: str) -> Provider:
    address = urlsplit(url).netloc.rpartition("@")[2].lower().removesuffix(":443")
    for provider in PROVIDERS.values():
        if provider.address and re.fullmatch(provider.address, address):
            return provider
    return COMPATIBLE
