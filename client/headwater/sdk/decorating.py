"""Puts each call of a function inside a context, for as long as its work really lasts."""

import inspect
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import AbstractContextManager, aclosing
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def wrapped_in(context: Callable[[], AbstractContextManager[Any]], function: F) -> F:
    """Calling a coroutine or a generator does nothing yet, and must not look like a success."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        with context():
            return function(*arguments, **keywords)

    async def wait(*arguments: Any, **keywords: Any) -> Any:
        with context():
            return await function(*arguments, **keywords)

    def generate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with context():
            return (yield from function(*arguments, **keywords))

    async def stream(*arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        with context():
            async with aclosing(function(*arguments, **keywords)) as items:
                async for item in items:
                    yield item

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = wait
    elif inspect.isgeneratorfunction(function):
        wrapper = generate
    elif inspect.isasyncgenfunction(function):
        wrapper = stream
    return cast(F, wraps(function)(wrapper))
