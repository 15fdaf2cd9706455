/* The headers of each signature scheme, and the text that it signs. */
#include "auth/signature.h"

#include "hmac.h"
#include "util/encoding.h"
#include "util/take.h"

#include <inttypes.h>

enum { MAX_SKEW_SECONDS = 300, MIN_TIME_DIGITS = 10, MAX_TIME_DIGITS = 12, MAX_SIGNED_PARTS = 5 };

const char *const SIGNATURE_SCHEME_NAMES[SIGNATURE_SCHEMES + 1] = {"",        "github", "stripe", "standard",
                                                                   "shopify", "slack",  "hmac"};

static const struct {
    const char *header;
    char separator;    /* between the items of that header */
    const char *label; /* before an item that is a signature */
} SCHEMES[SIGNATURE_SCHEMES] = {
    [SIGNED_BY_GITHUB] = {"X-Hub-Signature-256", ',', "sha256="}, [SIGNED_BY_STRIPE] = {"Stripe-Signature", ',', "v1="},
    [SIGNED_BY_STANDARD] = {"webhook-signature", ' ', "v1,"},     [SIGNED_BY_SHOPIFY] = {"X-Shopify-Hmac-Sha256", ','},
    [SIGNED_BY_SLACK] = {"X-Slack-Signature", ',', "v0="},        [SIGNED_BY_HMAC] = {NULL, ','},
};

/* What a request's headers say. */
typedef struct {
    const char *header;
    Span signatures;
    Span parts[MAX_SIGNED_PARTS]; /* of the signed text. The last is left for the body */
} Signed;

bool signature_set_secrets(SignatureRule *rule, Names secrets, Arena *arena, Error *err)
{
    Span *keys = arena_zeroed(arena, secrets.count, sizeof *keys);
    for (size_t i = 0; i < secrets.count; i++) {
        keys[i] = span_of(secrets.items[i]);
        if (rule->scheme == SIGNED_BY_STANDARD) {
            take_text(&keys[i], "v1,"); /* as Supabase shows it */
            take_text(&keys[i], "whsec_");
            keys[i] = base64_decode(keys[i], arena);
        }
        if (rule->scheme == SIGNED_BY_STANDARD ? !keys[i].size : !span_trim(keys[i]).size)
            return error_set(err, ERROR_USAGE, "a secret must be %s",
                             rule->scheme == SIGNED_BY_STANDARD ? "whsec_ and a key in base64" : "more than blanks");
    }
    rule->keys = keys;
    rule->key_count = secrets.count;
    return true;
}

const char *signature_header(const SignatureRule *rule)
{
    return rule->header ? rule->header : SCHEMES[rule->scheme].header;
}

static bool require(Parameters headers, const char *name, Span *value, Error *err)
{
    *value = span_trim(header_find(headers, span_of(name)));
    return value->size || error_set(err, ERROR_UNAUTHORIZED, "the request is not signed: it has no %s header", name);
}

static bool check_time(Span text, const char *header, Micros wall, Error *err)
{
    Span digits = take_digits(&text);
    if (!digits.size || digits.size > MAX_TIME_DIGITS || text.size)
        return error_set(err, ERROR_UNAUTHORIZED, "the %s header has no time in seconds since 1970", header);
    int64_t age = wall / SECOND - digits_value(digits);
    return llabs(age) <= MAX_SKEW_SECONDS ||
           error_set(err, ERROR_UNAUTHORIZED,
                     "the time in the %s header is %lld seconds %s; the limit is %d. Are both clocks right?", header,
                     llabs(age), age > 0 ? "old" : "ahead", MAX_SKEW_SECONDS);
}

/* A selector may read webhook-NAME or svix-NAME, so every header of either name must have the value that is signed. */
static bool require_standard(Parameters headers, const char *const names[2], bool svix, Span *value, Error *err)
{
    if (!require(headers, names[svix], value, err))
        return false;
    for (const Parameter *header = headers.items; header < headers.items + headers.count; header++)
        if ((span_is_like(header->name, names[0]) || span_is_like(header->name, names[1])) &&
            !span_equal(span_trim(header->value), *value))
            return error_set(err, ERROR_UNAUTHORIZED, "the request has two values for %s or %s, and only one is signed",
                             names[0], names[1]);
    return true;
}

/* The signed text is ID.TIME.BODY. With a time between dots in the id, it could be that of another id and body. */
static bool check_id(Span id, const char *header, Error *err)
{
    span_cut(&id, '.');
    while (id.size) {
        Span rest = id;
        if (take_digits(&rest).size >= MIN_TIME_DIGITS && peek(rest) == '.')
            return error_set(err, ERROR_UNAUTHORIZED, "the %s header has a time between dots, so it is ambiguous",
                             header);
        span_cut(&id, '.');
    }
    return true;
}

static bool read_standard(Parameters headers, bool svix, Micros wall, Span *parts, Error *err)
{
    static const char *const ID[] = {"webhook-id", "svix-id"}, *const TIME[] = {"webhook-timestamp", "svix-timestamp"};
    parts[1] = parts[3] = SPAN(".");
    return require_standard(headers, ID, svix, &parts[0], err) && check_id(parts[0], ID[svix], err) &&
           require_standard(headers, TIME, svix, &parts[2], err) && check_time(parts[2], TIME[svix], wall, err);
}

static bool read_stripe(Signed *sent, Micros wall, Error *err)
{
    for (Span rest = sent->signatures; rest.size;) {
        Span item = span_trim(span_cut(&rest, ','));
        if (take_text(&item, "t="))
            sent->parts[0] = item;
    }
    sent->parts[1] = SPAN(".");
    return check_time(sent->parts[0], sent->header, wall, err);
}

static bool read_slack(Parameters headers, Micros wall, Span *parts, Error *err)
{
    static const char TIME_HEADER[] = "X-Slack-Request-Timestamp";
    parts[0] = SPAN("v0:");
    parts[2] = SPAN(":");
    return require(headers, TIME_HEADER, &parts[1], err) && check_time(parts[1], TIME_HEADER, wall, err);
}

static bool read_headers(const SignatureRule *rule, Parameters headers, Micros wall, Signed *sent, Error *err)
{
    *sent = (Signed){signature_header(rule)};
    for (size_t i = 0; i < MAX_SIGNED_PARTS; i++)
        sent->parts[i] = SPAN("");
    bool svix = rule->scheme == SIGNED_BY_STANDARD && !header_find(headers, span_of(sent->header)).data &&
                header_find(headers, SPAN("svix-signature")).data;
    if (svix)
        sent->header = "svix-signature";
    if (!require(headers, sent->header, &sent->signatures, err))
        return false;
    switch (rule->scheme) {
    case SIGNED_BY_STANDARD:
        return read_standard(headers, svix, wall, sent->parts, err);
    case SIGNED_BY_STRIPE:
        return read_stripe(sent, wall, err);
    case SIGNED_BY_SLACK:
        return read_slack(headers, wall, sent->parts, err);
    default:
        return true;
    }
}

bool signature_check_headers(const SignatureRule *rule, Parameters headers, Micros wall, Error *err)
{
    Signed sent;
    return read_headers(rule, headers, wall, &sent, err);
}

/* The length of a signature tells hexadecimal from base64. */
static bool lists_digest(SignatureScheme scheme, Span signatures, const Digest *digest)
{
    SCOPED(Arena) arena = {0};
    bool found = false;
    while (signatures.size) {
        Span item = span_trim(span_cut(&signatures, SCHEMES[scheme].separator));
        if (scheme == SIGNED_BY_HMAC)
            take_text(&item, "sha256=");
        if (SCHEMES[scheme].label && !take_text(&item, SCHEMES[scheme].label))
            continue;
        bool is_hex = item.size == 2 * sizeof digest->bytes;
        found |= digest_matches(digest, is_hex ? hex_decode(item, &arena) : base64_decode(item, &arena));
    }
    return found;
}

bool signature_check(const SignatureRule *rule, Parameters headers, Span body, Micros wall, Error *err)
{
    Signed sent;
    if (!read_headers(rule, headers, wall, &sent, err))
        return false;
    sent.parts[MAX_SIGNED_PARTS - 1] = body;
    for (size_t i = 0; i < rule->key_count; i++) {
        Digest digest = hmac_sha256(rule->keys[i], sent.parts, MAX_SIGNED_PARTS);
        if (lists_digest(rule->scheme, sent.signatures, &digest))
            return true;
    }
    return error_set(err, ERROR_UNAUTHORIZED,
                     "the %s header does not match the body: the secret is wrong, or the body was changed on its way",
                     sent.header);
}
