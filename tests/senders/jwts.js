// jwts.js ALGORITHM COUNT: prints a new key of jose's in each public form, and JWTs that it has signed.
import { SignJWT, exportJWK, exportPKCS8, exportSPKI, generateKeyPair } from "jose";

const [alg, count] = process.argv.slice(2);
const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });

function sign(key, kid, subject) {
  const jwt = new SignJWT().setProtectedHeader({ alg, kid }).setSubject(subject);
  return jwt.setAudience("app").setExpirationTime("1h").sign(key);
}

console.log(
  JSON.stringify({
    private: await exportPKCS8(privateKey),
    pem: await exportSPKI(publicKey),
    jwk: { ...(await exportJWK(publicKey)), kid: "k" },
    good: await Promise.all(Array.from({ length: Number(count) }, (_, n) => sign(privateKey, "k", `user ${n}`))),
    otherId: await sign(privateKey, "other", "ann"),
    forged: await sign((await generateKeyPair(alg)).privateKey, "k", "ann"),
  }),
);
