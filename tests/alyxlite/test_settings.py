"""The ALYXLITE_ variables, and the settings that they give in production."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from alyxlite import environment, folders
from alyxlite.environment import SetupError


@pytest.mark.parametrize("typed", ["32768", " 32,768 ", "32_768"])
def test_a_window_is_read_as_people_type_it(monkeypatch, typed):
    monkeypatch.setenv("ALYXLITE_CONTEXT_WINDOW", typed)
    assert environment.context_window() == 32768


@pytest.mark.parametrize("typed", ["4095", "8k", "-1", "9" * 5000])
def test_a_bad_window_is_refused_by_name(monkeypatch, typed):
    monkeypatch.setenv("ALYXLITE_CONTEXT_WINDOW", typed)
    with pytest.raises(SetupError, match=r"ALYXLITE_CONTEXT_WINDOW .* from 4,096"):
        environment.context_window()


@pytest.mark.parametrize("typed", ["localhost:6379", "http://host", "redis://host:port", "redis://[::1"])
def test_a_bad_address_is_refused_by_name(monkeypatch, typed):
    monkeypatch.setenv("ALYXLITE_REDIS_URL", typed)
    with pytest.raises(SetupError, match="ALYXLITE_REDIS_URL"):
        environment.url("ALYXLITE_REDIS_URL", "redis")


@pytest.mark.parametrize("typed", ["https://example.com/traces", "https://example.com?a=b", "https://:443"])
def test_a_public_address_that_is_not_just_a_host_is_refused(monkeypatch, typed):
    monkeypatch.setenv("ALYXLITE_URL", typed)
    with pytest.raises(SetupError, match="ALYXLITE_URL must be a host with no path"):
        environment.public_url()


def test_a_public_address_may_have_a_port_and_a_last_slash(monkeypatch):
    monkeypatch.setenv("ALYXLITE_URL", "https://example.com:8443/")
    assert environment.public_url() == "https://example.com:8443"


def test_processes_that_start_together_get_one_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("ALYXLITE_DATA_DIR", str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(folders.secret, ["key"] * 8))) == 1


def test_the_deployment_check_is_clean_behind_https(stack):
    env = stack.env | {"ALYXLITE_URL": "https://traces.example.com"}
    result = stack.run("manage", "check", "--deploy", "--fail-level", "WARNING", env=env)
    assert result.returncode == 0, result.stderr
    assert "no issues" in result.stdout
