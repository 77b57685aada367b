import json
import os
from pathlib import Path

import pytest

from tests.fake_service import FakeService
from tests.lab import Lab, moving_square

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """Public clips that are kept beside the checkout, not in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("KIT_REQUIRE_SHARED") else pytest.skip)(f"needs {folder}")
    return folder


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    """No test may spend a developer's money."""
    for name in list(os.environ):
        if name.startswith(("GEMINI_", "GOOGLE_", "OPENAI_", "FAL_")):
            monkeypatch.delenv(name)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def served_clip(tmp_path_factory):
    return moving_square(tmp_path_factory.mktemp("served") / "clip.mp4").read_bytes()


@pytest.fixture(scope="session")
def private_key():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()).decode()


@pytest.fixture
def service(no_real_account, served_clip, private_key, monkeypatch, tmp_path_factory):
    fake = FakeService(served_clip)
    account = {"type": "service_account", "client_email": "test@example.com", "private_key": private_key}
    credentials = tmp_path_factory.mktemp("account") / "account.json"
    credentials.write_text(json.dumps(account | {"token_uri": f"{fake.url}/token", "project_id": "test"}))
    vertex = {"GOOGLE_CLOUD_PROJECT": "test", "GOOGLE_APPLICATION_CREDENTIALS": str(credentials)}
    for name, value in (fake.environment() | vertex).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("fal_client.client.QUEUE_URL_FORMAT", f"{fake.url}/")  # its own variable forces HTTPS
    yield fake
    fake.close()
