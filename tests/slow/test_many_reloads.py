"""Enough reloads to show a slow leak."""

from test_reloading import check_reloads


def test_200_reloads_fail_no_request_and_leak_nothing(serve, repository):
    check_reloads(serve, repository, 200)
