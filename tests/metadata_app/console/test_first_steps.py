from tests.factories import load


def test_the_console_says_that_nobody_is_alerted_until_there_is_a_channel(api):
    api.send(load("orders"))
    assert "Nobody is alerted yet" in api.page("/")
    api.apply("{channel: on-call, email: [me@example.com], default: true}")
    assert "Nobody is alerted yet" not in api.page("/")
