"""Every algorithm in every form of key, with JWTs from npm's jose."""

import base64
import datetime
import json
import subprocess
import time

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from harness import ROOT, Client
from harness.key_server import KeyServer

ALGORITHMS = ["RS256", "PS256", "ES256", "ES384", "EdDSA", "Ed25519"]
FORMS = ["pem", "certificate", "jwk", "set", "x5c", "map"]


def jose(algorithm, count=1):
    return json.loads(subprocess.check_output(["node", ROOT / "tests/senders/jwts.js", algorithm, str(count)]))


def certificate(private_pem):
    key = load_pem_private_key(private_pem.encode(), None)
    name, now = x509.Name.from_rfc4514_string("CN=login"), datetime.datetime.now()
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    return builder.sign(key, None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256())


def key_files(made):
    signed = certificate(made["private"])
    text, chain = signed.public_bytes(Encoding.PEM).decode(), [base64.b64encode(signed.public_bytes(Encoding.DER))]
    return {
        "pem": made["pem"],
        "certificate": f"subject=CN = login\n{text}".replace("\n", "\r\n"),
        "jwk": json.dumps(made["jwk"], indent=2),
        "set": json.dumps({"keys": [{"kty": "oct", "k": "AAAA"}, {**made["jwk"], "use": "sig"}]}),
        "x5c": json.dumps({"keys": [{"kty": made["jwk"]["kty"], "kid": "k", "x5c": [chain[0].decode()]}]}),
        "map": json.dumps({"broken": "-----BEGIN CERTIFICATE-----\n", "k": text}, indent=2),
    }


def section(name, key):
    return f"[source {name}]\nqueue = t\ndry_run = true\n[token {name}]\n{key}\naudience = app\nsources = {name}\n"


def start(db, serve, tmp_path, files):
    db.sql("create table t (n int)")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return serve("[queue t]\n" + "".join(section(name, f"jwt_key_file = {tmp_path / name}") for name in files))


def send(weir, source, token):
    return Client(weir.port, token).request("POST", f"/in/{source}", {})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_form_of_key_verifies_its_jwts_and_no_others(db, serve, tmp_path, algorithm):
    made = jose(algorithm)
    weir, (good,) = start(db, serve, tmp_path, key_files(made)), made["good"]
    for form in FORMS:
        send(weir, form, good).expect(202)
        assert "signature is wrong" in send(weir, form, made["forged"]).expect(401)["detail"]
        for bad in (good[:-4], good + "AAAA", good.replace(".eyJ", ".eyAg", 1)):
            send(weir, form, bad).expect(401)
        # The JWT is good for the two forms that have no ids, so at the others it is known and forbidden.
        send(weir, form, made["otherId"]).expect(202 if form in ("pem", "certificate") else 403)


def test_an_ecdsa_signature_may_begin_with_any_byte(db, serve, tmp_path):
    made = jose("ES256", 3000)
    signatures = {token: base64.urlsafe_b64decode(token.split(".")[2] + "==") for token in made["good"]}
    edges = [token for token, raw in signatures.items() if {raw[0], raw[32]} & {0, 0x7F, 0x80}]
    assert any(0 in (signatures[token][0], signatures[token][32]) for token in edges)
    weir = start(db, serve, tmp_path, {"pem": made["pem"]})
    assert {send(weir, "pem", token).status for token in edges} == {202}


def test_a_key_that_names_its_algorithm_is_for_no_other(db, serve, tmp_path):
    made = jose("PS256")
    (tmp_path / "pss.key").write_bytes(
        subprocess.check_output(["openssl", "genpkey", "-quiet", "-algorithm", "RSA-PSS"])
    )
    pss = subprocess.check_output(["openssl", "pkey", "-in", tmp_path / "pss.key", "-pubout"], text=True)
    weir = start(db, serve, tmp_path, {"rs": json.dumps({**made["jwk"], "alg": "RS256"}), "pss": pss})
    assert "no configured key" in send(weir, "rs", made["good"][0]).expect(401)["detail"]
    claims = {"sub": "ann", "aud": "app", "exp": time.time() + 600}
    send(weir, "rs", jwt.encode(claims, made["private"], "RS256")).expect(202)

    signed = made["good"][0].rpartition(".")[0]
    command = ["openssl", "dgst", "-sha256", "-sign", tmp_path / "pss.key", "-sigopt", "rsa_pss_saltlen:32"]
    signature = base64.urlsafe_b64encode(subprocess.check_output(command, input=signed.encode())).decode()
    send(weir, "pss", f"{signed}.{signature.rstrip('=')}").expect(202)


def test_firebases_map_of_certificates_is_read_from_a_url(db, serve):
    db.sql("create table t (n int)")
    made = jose("RS256")
    with KeyServer(json.loads(key_files(made)["map"])) as server:
        weir = serve("[queue t]\n" + section("users", f"jwks_url = {server.url}"))
        send(weir, "users", made["good"][0]).expect(202)
        send(weir, "users", made["forged"]).expect(401)
        assert "kid" in send(weir, "users", made["otherId"]).expect(401)["detail"]


def test_keys_that_must_not_verify_are_left_out(serve, tmp_path):
    def jwk(algorithm, key):
        return json.loads(jwt.algorithms.get_default_algorithms()[algorithm].to_jwk(key))

    curve = ec.generate_private_key(ec.SECP256R1())
    public = jwk("ES256", curve.public_key())
    keys = [
        jwk("RS256", rsa.generate_private_key(65537, 1024).public_key()),
        jwk("ES512", ec.generate_private_key(ec.SECP521R1()).public_key()),
        jwk("ES256", curve),
        *({**public, **change} for change in [{"use": "enc"}, {"alg": "ES384"}, {"y": None}, {"crv": "secp256k1"}]),
        {"kty": "OKP", "crv": "Ed25519", "x": "AAAA"},
        {"kty": "RSA", "x5c": []},
    ]
    (tmp_path / "keys").write_text(json.dumps({"keys": keys}))
    done = serve("[queue t]\n" + section("users", f"jwt_key_file = {tmp_path / 'keys'}"), start=False).run("check")
    assert done.returncode == 2 and "found no public key" in done.stderr
