"""One local HTTP server that speaks Gemini, Vertex, OpenAI, fal and /v1/videos, for the real SDKs to call."""

import base64
import io
import json
import re
import socket
import threading
import time
from collections import defaultdict, deque
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

KEY = "fake-key-0123456789"
ROUTES = {
    "token": r"POST /token",
    "submit": r"POST .*(:predictLongRunning|/interactions|/image-to-video|/v1/videos)$",
    "poll": r"(POST .*:fetchPredictOperation|GET .*/interactions/[\w-]+"
    r"|GET .*/requests/[\w-]+/status|GET /v1/videos/[\w-]+)$",
    "result": r"GET .*/requests/[\w-]+$",
    "download": r"GET .*(:download|/cdn/[\w-]+|/content)$",
    "upload": r"POST /upload/",
    "file": r"(GET|DELETE) .*/files/[\w-]+$",
    "read": r"POST .*(:generateContent|/chat/completions)$",
}
FILTERED = "blocked by the safety filter"


def texts(body):
    parts = body["contents"][0]["parts"] if "contents" in body else body["messages"][0]["content"]
    return "\n".join(part["text"] for part in parts if "text" in part)


def form_of(body):
    schema = body.get("generationConfig", {}).get("responseJsonSchema")
    return (schema or body.get("response_format", {}).get("json_schema", {}).get("schema", {})).get("title")


def window_frames(prompt):
    return [int(number) for number in re.findall(r"^Frame (\d+), at", prompt, re.MULTILINE)]


def agreeable(form, prompt):
    """A judge that likes every clip."""
    rules = range(1, int(found[1]) + 1) if (found := re.search(r"each of the (\d+) rules", prompt)) else ()
    scores = {"semantic_alignment": 0.9, "reference_consistency": 0.7, "physical_validity": 0.6, "score": 0.8}
    evaluations = [{"frame_indices": window_frames(prompt), "comment": "fine"}]
    return {
        None: "B",
        "Adjudication": {"reasoning": "fine", "verdict": "Correct"},
        "TargetReply": {"reasoning": "fine", "verdict": "Correct"},
        "Shown": {"reasoning": "fine", "letters": ["B"]},
        "Audit": {"reasoning": "fine", **scores},
        "CompletenessReply": {"reasoning": "fine", "tier": 2},
        "WindowReply": {"evaluations": evaluations, "frames_to_inspect_closely": []},
        "MergeReply": {
            "checklist": [{"index": k, "violations": []} for k in rules],
            "overall_reasoning": "fine",
        },
        "Pair": {"reasoning": "fine", "first": "wrong", "second": "correct", "same_solution": False},
    }[form]


class FakeService:
    """`faults[route]` holds what the next calls meet: a status, (status, text), or a word that a route knows."""

    def __init__(self, clip):
        self.clip, self.answer, self.latency, self.job_seconds = clip, agreeable, 0, 0
        self.faults, self.chaos = defaultdict(deque), lambda route: None
        self.calls, self.jobs, self.uploads = defaultdict(list), {}, {}
        self.busy = self.most_busy = 0
        self.extra_result, self.submit_latency = {}, 0
        self.lock = threading.Lock()
        self.server = _Server(("127.0.0.1", 0), _Handler)
        self.server.fake, self.url = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def environment(self):
        names = dict.fromkeys(["GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "FAL_KEY"], KEY)
        urls = dict.fromkeys(["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"], self.url)
        return names | urls | {"OPENAI_BASE_URL": f"{self.url}/v1"}

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def token(self, path, body, fault):
        return {"access_token": KEY, "expires_in": 3600}

    def submit(self, path, body, fault):
        with self.lock:
            job = f"job-{len(self.jobs)}"
            self.jobs[job] = {
                "body": body,
                "fate": fault,
                "due": time.monotonic() + self.job_seconds,
                "polls": 0,
            }
        if fault == "no-id":
            return {}
        if ":predictLongRunning" in path:
            return {"name": f"{path.split('/', 2)[2].split(':')[0]}/operations/{job}"}
        return {"id": job, "status": "queued", "request_id": job}

    def _job(self, path, body):
        name = re.search(r"job-\d+", path + json.dumps(body))[0]
        return name, self.jobs[name]

    def _video(self, fault):
        return {"half": self.clip[: len(self.clip) // 2], "html": b"<html>Bad gateway</html>"}.get(fault, self.clip)

    def poll(self, path, body, fault):
        name, job = self._job(path, body)
        job["polls"] += 1
        fate = "running" if time.monotonic() < job["due"] or job["polls"] == 1 else job["fate"]
        if "/v1/videos/" in path:
            failures = {"filtered": FILTERED, "failed": "runner crashed", "empty": "no output"}
            if fate in failures:
                return 500, {"id": name, "status": "failed", "error": {"message": failures[fate]}}
            return {"id": name, "status": "in_progress" if fate == "running" else "completed"}
        if "/requests/" in path:
            state = {
                "running": {"status": "IN_QUEUE", "queue_position": 1},
                "empty": {"error": "runner crashed"},
            }
            return {"status": "COMPLETED", "logs": None, **state.get(fate, {})}
        if "/interactions/" in path:
            video = {"type": "video", "mime_type": "video/mp4", "uri": f"{self.url}/v1/files/{name}"}
            return {"id": name} | {
                "running": {"status": "in_progress"},
                "filtered": {"status": "failed", "errors": [{"code": "safety", "message": FILTERED}]},
                "failed": {"status": "failed", "errors": [{"code": "internal", "message": "runner crashed"}]},
                "empty": {"status": "completed", "steps": []},
            }.get(fate, {"status": "completed", "steps": [{"type": "model_output", "content": [video]}]})
        with self.lock:  # Veo's download is its last poll
            fault = self.faults["download"].popleft() if fate is None and self.faults["download"] else None
        video = {"bytesBase64Encoded": base64.b64encode(self._video(fault)).decode(), "mimeType": "video/mp4"}
        return {"name": body["operationName"]} | {
            "running": {},
            "filtered": {
                "done": True,
                "response": {"raiMediaFilteredCount": 1, "raiMediaFilteredReasons": [FILTERED]},
            },
            "failed": {"done": True, "error": {"code": 13, "message": "runner crashed"}},
            "empty": {"done": True},
        }.get(fate, {"done": True, "response": {"videos": [video]}})

    def result(self, path, body, fault):
        name, job = self._job(path, body)
        details = {
            "filtered": [{"type": "content_policy_violation", "msg": FILTERED}],
            "failed": "runner crashed",
        }
        if job["fate"] in details:
            return 422, {"detail": details[job["fate"]]}
        return {"video": {"url": f"{self.url}/cdn/{name}"}, **self.extra_result}

    def download(self, path, body, fault):
        return self._video(fault)

    def upload(self, path, body, fault):
        if path != "/upload/bytes":
            return 200, {}, {"x-goog-upload-url": f"{self.url}/upload/bytes"}
        name = f"files/upload-{len(self.uploads)}"
        self.uploads[name] = "PROCESSING"
        file = {"name": name, "uri": f"{self.url}/{name}", "state": "PROCESSING", "mimeType": "video/mp4"}
        return 200, {"file": file}, {"x-goog-upload-status": "final"}

    def file(self, path, body, fault):
        name = re.search(r"files/[\w-]+", path)[0]
        state = fault or self.uploads.get(name, "ACTIVE")
        if name in self.uploads:
            self.uploads[name] = "DELETED" if body == "DELETE" else "ACTIVE"
        return {"name": name, "state": state}

    def read(self, path, body, fault):
        if any(state == "PROCESSING" and name in json.dumps(body) for name, state in self.uploads.items()):
            return 400, {"error": {"code": 400, "message": "The file is not in an ACTIVE state"}}
        answer = self.answer(form_of(body), texts(body))
        text = {"empty": "", "cut": "", "garbage": '{"verdict": "Corr'}.get(fault, answer)
        text = text if isinstance(text, str) else json.dumps(text)
        if "messages" in body:
            finish = {"cut": "length", "filtered": "content_filter"}.get(fault, "stop")
            choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
            return {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
        usage = {"usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 40, "thoughtsTokenCount": 60}}
        if fault == "filtered":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, **usage}
        parts = [{"text": text}]
        if "IMAGE" in body["generationConfig"].get("responseModalities", ()) and fault != "empty":
            Image.new("RGB", (64, 36), "teal").save(png := io.BytesIO(), "PNG")
            parts = [{"inlineData": {"mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()}}]
        finish = "MAX_TOKENS" if fault == "cut" else "STOP"
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
            **usage,
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        fake, path = self.server.fake, self.path.split("?")[0]
        raw = self.rfile.read(length := int(self.headers.get("content-length", 0)))
        if len(raw) < length:  # the client was killed while sending
            return
        body = json.loads(raw) if raw[:1] == b"{" else self.command
        if self.headers.get_content_type() == "multipart/form-data":
            parts = (
                BytesParser()
                .parsebytes(f"Content-Type: {self.headers['content-type']}\n\n".encode() + raw)
                .get_payload()
            )
            fields = {
                part.get_param("name", header="content-disposition"): part.get_payload(decode=True) for part in parts
            }
            body = {
                name: base64.b64encode(data).decode() if name == "input_reference" else data.decode()
                for name, data in fields.items()
            }
        route = next(name for name, pattern in ROUTES.items() if re.match(pattern, f"{self.command} {path}"))
        with fake.lock:
            fake.calls[route].append({"path": path, "body": body, "headers": self.headers.items()})
            fault = fake.faults[route].popleft() if fake.faults[route] else fake.chaos(route)
            fake.busy += 1
            fake.most_busy = max(fake.most_busy, fake.busy)
        if isinstance(fault, int | tuple):
            status, message = fault if isinstance(fault, tuple) else (fault, "fault")
            reply = status, {"error": {"code": status, "message": message}, "detail": message}
        else:
            reply = getattr(fake, route)(path, body, None if fault in ("drop", "late-500") else fault)
        time.sleep({"read": fake.latency, "submit": fake.submit_latency}.get(route, 0))
        with fake.lock:
            fake.busy -= 1
        if fault == "drop":  # the request was acted on, and the reply is lost
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        if fault == "late-500":
            reply = 500, {"error": {"code": 500, "message": "fault"}}
        status, content, *headers = reply if isinstance(reply, tuple) else (200, reply)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        kind = "video/mp4" if isinstance(content, bytes) else "application/json"
        for name, value in {"content-type": kind, "content-length": len(data), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_DELETE = do_POST
