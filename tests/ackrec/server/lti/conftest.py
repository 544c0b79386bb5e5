"""Two platforms on loopback: one that sends what Moodle does, and Open edX's own consumer."""

import json
import socket
import threading
import time
from collections import Counter
from contextlib import ExitStack
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx
import lxml.html
import pandas as pd
import pytest
import tomli_w
import uvicorn
from joserfc import jwt
from joserfc.jwk import RSAKey

import ackrec
from ackrec.server.app import create_app

MARKUP = ' <img src=x onerror="alert(1)">'
EXTERNAL_ID = "32e08e30-f8ae-4ce2-94a8-c2bfe38a70cb"
CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership#"


@pytest.fixture(scope="session")
def rsa_keys():
    return [RSAKey.generate_key(2048, {"kid": f"key-{number}"}) for number in range(2)]


class LoopbackSite:
    """Answers GET from `routes`: for each path, a function of the query that gives a reply."""

    def __init__(self):
        self.routes, self.hits, self.referers = {}, Counter(), []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                site.hits[url.path] += 1
                site.referers.append(self.headers.get("referer", ""))
                route = site.routes.get(url.path, lambda _: "<title>LMS</title>A resource")
                reply = route(dict(parse_qsl(url.query)))
                status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
                self.send_response(status)
                for name, value in {"content-type": "text/html; charset=utf-8", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # To a browser, localhost is another site than 127.0.0.1, where the tool is.
        self.url = f"http://localhost:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture(scope="module")
def new_site():
    with ExitStack() as stack:

        def new():
            site = LoopbackSite()
            stack.callback(site.close)
            return site

        yield new


class Moodle:
    """The login and the claims of Moodle's mod/lti."""

    claim, role = CLAIM, ROLE

    def __init__(self, site, key):
        self.site, self.key, self.issuer = site, key, site.url
        site.routes["/mod/lti/certs.php"] = lambda _: json.dumps(
            {"keys": [self.key.as_dict(private=False)]}
        )
        self.registration = {
            "issuer": self.issuer,
            "client_id": "moodle-client",
            "deployment_ids": ["3"],
            "auth_url": f"{site.url}/mod/lti/auth.php",
            "keyset_url": f"{site.url}/mod/lti/certs.php",
        }

    def login_fields(self, user):
        return {
            "iss": self.issuer,
            "target_link_uri": "https://elsewhere.example.org/",
            "login_hint": user,
            "lti_message_hint": '{"cmid":12,"launchid":"ltilaunch1_2"}',
            "client_id": "moodle-client",
            "lti_deployment_id": "3",
        }

    def login(self, client, user):
        """The fields of the tool's authentication request."""
        reply = client.post("/lti/login", data=self.login_fields(user))
        return dict(parse_qsl(urlsplit(reply.headers["location"]).query))

    def claims(self, asked, course):
        now = int(time.time())
        return {
            "nonce": asked["nonce"],
            "iat": now,
            "exp": now + 60,
            "iss": self.issuer,
            "aud": "moodle-client",
            "sub": asked["login_hint"],
            f"{CLAIM}deployment_id": "3",
            f"{CLAIM}target_link_uri": asked["redirect_uri"],
            f"{CLAIM}lis": {"person_sourcedid": "", "course_section_sourcedid": ""},
            f"{CLAIM}roles": [f"{ROLE}Learner"],
            f"{CLAIM}context": {"id": course, "title": "A course", "type": ["CourseSection"]},
            f"{CLAIM}message_type": "LtiResourceLinkRequest",
            f"{CLAIM}resource_link": {"title": "What next", "description": "", "id": "1"},
            f"{CLAIM}launch_presentation": {"locale": "en", "document_target": "iframe"},
            f"{CLAIM}ext": {"lms": "moodle-2"},
            f"{CLAIM}version": "1.3.0",
        }

    def sign(self, claims, key=None):
        key = key or self.key
        return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)

    def answer(self, client, user, course, changes=None):
        """The form that launches the tool. A claim that is changed to None is left out."""
        asked = self.login(client, user)
        claims = self.claims(asked, course) | (changes or {})
        given = {name: value for name, value in claims.items() if value is not None}
        return {"state": asked["state"], "id_token": self.sign(given)}

    def launch(self, client, user, course, changes=None):
        return LearnerView(
            client, client.post("/lti/launch", data=self.answer(client, user, course, changes))
        )


@pytest.fixture(scope="module")
def moodle(new_site, rsa_keys):
    return Moodle(new_site(), rsa_keys[0])


class OpenEdxLms:
    """lti-consumer-xblock's consumer and launch form, called as its block and its view do."""

    def __init__(self, site, key):
        django = pytest.importorskip("django")
        from django.conf import settings

        if not settings.configured:
            settings.configure(PLATFORM_NAME="Open edX", SECRET_KEY="unused")
            django.setup()
        self.package = pytest.importorskip("lti_consumer")
        self.site, self.key, self.tool_url = site, key, None
        self.registration = {
            "issuer": site.url,
            "client_id": "edx-client",
            "deployment_ids": ["1"],
            "auth_url": f"{site.url}/api/lti_consumer/v1/launch/",
            "keyset_url": f"{site.url}/api/lti_consumer/v1/public_keysets/1",
        }
        site.routes["/unit"] = self._unit
        site.routes["/api/lti_consumer/v1/launch/"] = self._launch_gate
        site.routes["/api/lti_consumer/v1/public_keysets/1"] = lambda _: json.dumps(
            self.consumer.get_public_keyset()
        )

    def register(self, tool_url):
        from lti_consumer.lti_1p3.consumer import LtiConsumer1p3

        self.consumer = LtiConsumer1p3(
            iss=self.site.url,
            lti_oidc_url=f"{tool_url}/lti/login",
            lti_launch_url=f"{tool_url}/lti/launch",
            client_id="edx-client",
            deployment_id="1",
            rsa_key=self.key.as_pem(private=True).decode(),
            rsa_key_id="edx-key",
            redirect_uris=[f"{tool_url}/lti/launch"],
            tool_keyset_url=f"{tool_url}/lti/jwks",
        )

    def login_url(self, user, course, role="student"):
        from lti_consumer.data import Lti1p3LaunchData

        data = Lti1p3LaunchData(
            user_id=999,
            user_role=role,
            config_id="1",
            resource_link_id="block",
            external_user_id=user,
            context_id=course,
            context_title="A course - Org",
        )
        return self.consumer.prepare_preflight_url(data)

    def launch(self, client, user, course, role="student"):
        gate = client.get(self.login_url(user, course, role), follow_redirects=True)
        [form] = lxml.html.fromstring(gate.text).forms
        return LearnerView(client, client.post(form.action, data=dict(form.fields)))

    def _unit(self, query):
        source = escape(
            self.login_url(query["user"], query["course"], query.get("role", "student"))
        )
        frame = f'<iframe title="Tool" src="{source}" width="100%" height="800"></iframe>'
        return f"<!doctype html><title>Unit</title>{frame}"

    def _launch_gate(self, query):
        from django.template import Context, Engine
        from lti_consumer.utils import get_data_from_cache

        data, consumer = get_data_from_cache(query["lti_message_hint"]), self.consumer
        consumer.set_user_data(data.external_user_id, data.user_role)
        consumer.set_resource_link_claim(data.resource_link_id)
        consumer.set_launch_presentation_claim("iframe")
        consumer.set_context_claim(data.context_id, None, data.context_title, data.context_id)
        values = {
            "launch_url": query["redirect_uri"],
            "launch_request": consumer.generate_launch_request(query),
        }
        templates = Engine(dirs=[f"{self.package.__path__[0]}/templates"])
        return templates.get_template("html/lti_1p3_launch.html").render(Context(values))


@pytest.fixture(scope="module")
def openedx(new_site, rsa_keys):
    return OpenEdxLms(new_site(), rsa_keys[1])


class LearnerView:
    """A page as a learner without a browser would use it."""

    def __init__(self, client, reply):
        self.client, self.reply, self.status = client, reply, reply.status_code
        self.html = lxml.html.fromstring(reply.text)
        self.text = " ".join(self.html.find("body").text_content().split())

    def titles(self, section):
        headings = self.html.xpath(f'//section[@id="{section}"]//h3')
        return [next(filter(str.strip, heading.itertext())).strip() for heading in headings]

    def links(self, section):
        hrefs = self.html.xpath(f'//section[@id="{section}"]//h3/a/@href')
        return [self.reply.url.join(href) for href in hrefs]

    def values(self, name):
        return self.html.xpath(f'//button[@name="{name}"]/@value')

    def post(self, **fields):
        form = self.html.forms[0]
        data = {"session": form.fields["session"]} | fields
        return LearnerView(
            self.client, self.client.post(self.reply.url.join(form.action), data=data)
        )


@pytest.fixture(scope="session")
def view_of():
    return LearnerView


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    """Two courses with links, markup in every name, and models trained on them.

    Course 4 has the videos v0 to v9, which teach k0 to k9 in turn, and course 5 has v10 to v14.
    Learner 7 has seen three and is weak on k1, learner 8 has seen six, and learner 9 all.
    """
    site = LoopbackSite()

    def lesson_url(number):
        return f"{site.url}/mod/page/view.php?id={number}&a=b"

    videos = [(f"v{at}", "4" if at < 10 else "5", at) for at in range(15)]
    seen = {"7": 3, "8": 6, "9": 15} | {f"u{at}": 4 + at for at in range(12)}
    answers = [
        (user, f"q{at}", int(at != 1 or user not in ("7", "u0", "u1")), turn * 3 + at)
        for user in seen
        for turn in range(4)
        for at in range(3)
    ]
    rows = {
        "courses": [{"course_id": c, "name": f"Course {c}{MARKUP}"} for c in "45"],
        "videos": [
            {"video_id": v, "name": f"Lesson {at}{MARKUP}", "url": lesson_url(at) * (at != 5)}
            for v, _, at in videos
        ],
        "course_videos": [{"course_id": c, "video_id": v, "position": at} for v, c, at in videos],
        "concepts": [{"concept_id": f"k{at}", "name": f"Topic {at}{MARKUP}"} for at in range(15)],
        "video_concepts": [{"video_id": v, "concept_id": f"k{at}"} for v, _, at in videos],
        "prerequisites": [
            {"prerequisite_id": f"k{at}", "concept_id": f"k{at + 1}"} for at in range(9)
        ],
        "question_concepts": [{"question_id": f"q{at}", "concept_id": f"k{at}"} for at in range(3)],
        "views": [
            {"user_id": user, "video_id": f"v{at}", "timestamp": f"2024-03-{at + 1:02}"}
            for user, count in seen.items()
            for at in range(count)
        ],
        "user_aliases": [{"alias": EXTERNAL_ID, "user_id": "7"}],
    }
    tables = {name: pd.DataFrame(table) for name, table in rows.items()}
    tables["answers"] = pd.DataFrame(
        answers, columns=["user_id", "question_id", "correct", "order"]
    )
    folder = tmp_path_factory.mktemp("school")
    made = SimpleNamespace(model=folder / "model", tracer=folder / "tracer", site=site)
    made.markup, made.external_id, made.url = MARKUP, EXTERNAL_ID, lesson_url
    ackrec.train(tables, "markov").save(made.model)
    ackrec.train_tracer(tables, "bkt").save(made.tracer)
    yield made
    site.close()


def behind_proxy(app, prefix):
    """The application as a proxy shows it: only under a prefix, which it does not see."""

    async def proxied(scope, receive, send):
        if scope["type"] == "http":
            assert scope["path"].startswith(f"{prefix}/")
            scope = scope | {"path": scope["path"].removeprefix(prefix)}
        await app(scope, receive, send)

    return proxied


@pytest.fixture(scope="module")
def start_tool(school, tmp_path_factory):
    """`start_tool(*platforms)` serves the school from a thread, and gives a client."""
    with ExitStack() as stack:

        def start(*platforms, prefix="", **options):
            folder, listener = (
                tmp_path_factory.mktemp("tool"),
                socket.create_server(("127.0.0.1", 0)),
            )
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}"
            settings = {"url": url, "platform": [one.registration for one in platforms]}
            (folder / "lti.toml").write_text(tomli_w.dumps(settings), "utf-8")
            files = {"model": school.model, "tracer": school.tracer, "store": folder / "store.db"}
            options = files | {"token": "for-api", "xapi_token": "for-xapi"} | options
            app = behind_proxy(create_app(lti=folder / "lti.toml", **options), prefix)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=None))
            client.store, client.bearer = options["store"], {"authorization": "Bearer for-api"}
            return client

        yield start
