/* The table of protocols: for each, how its body is read, what its senders expect as a reply, and their probes. */
#include "protocols.h"

#define JSON "application/json"

typedef struct {
    const char *type; /* without `decode`: the body is read as a plain post with this Content-Type */
    Decode *decode;
    bool reads_headers;
    bool has_reply;
    int status;
    const char *reply_body; /* JSON */
    bool replies_in_kind;   /* protobuf gets an empty message, whatever reply_body is */
    AnswerProbe *answer_probe;
} Protocol;

static const Protocol BY_FORMAT[SENT_FORMATS] = {
    [SENT_AS_JSON] = {.decode = plain_decode_json},
    [SENT_AS_NDJSON] = {"application/x-ndjson"},
    [SENT_AS_CSV] = {"text/csv"},
    [SENT_AS_TSV] = {"text/tab-separated-values"},
    [SENT_AS_FORM] = {"application/x-www-form-urlencoded"},
    /* Knative takes the body of a reply for a new event, and fails the delivery if it is none. */
    [SENT_AS_CLOUDEVENTS] = {.decode = cloudevents_decode,
                             .reads_headers = true,
                             .has_reply = true,
                             .answer_probe = cloudevents_answer_probe},
    [SENT_AS_SEGMENT] = {.decode = segment_decode,
                         .has_reply = true,
                         .status = 200,
                         .reply_body = "{\"success\": true}"},
    [SENT_AS_SPLUNK] = {.decode = plain_decode_json,
                        .has_reply = true,
                        .status = 200,
                        .reply_body = "{\"text\": \"Success\", \"code\": 0}",
                        .answer_probe = splunk_answer_probe},
    [SENT_AS_OTLP] =
        {.decode = otlp_decode, .has_reply = true, .status = 200, .reply_body = "{}", .replies_in_kind = true},
    [SENT_AS_LOKI] = {.decode = loki_decode, .has_reply = true, .status = 204},
    [SENT_AS_PROMETHEUS] = {.decode = prometheus_decode, .has_reply = true, .status = 204},
};

/* Probes that go with a way of signing, whatever the format. */
static AnswerProbe *const BY_SIGNATURE[SIGNED_BY_HMAC + 1] = {[SIGNED_BY_SLACK] = slack_answer_probe};

bool protocol_decode(const Decoding *decoding, Error *err)
{
    const Protocol *protocol = &BY_FORMAT[decoding->request->source->format];
    return protocol->decode ? protocol->decode(decoding, err) : plain_decode_as(decoding, protocol->type, err);
}

bool source_reads_headers(const SourceConfig *source)
{
    return source->verify || source->paths->reads_headers || BY_FORMAT[source->format].reads_headers;
}

bool source_reply(const SourceConfig *source, const char *content_type, SourceReply *reply)
{
    const Protocol *protocol = &BY_FORMAT[source->format];
    *reply = (SourceReply){source->reply ? (int)source->reply : protocol->status};
    if (source->redirect) {
        *reply = (SourceReply){303, .headers = {{SPAN("Location"), span_of(source->redirect)}}};
    } else if (protocol->replies_in_kind && plain_is_protobuf(content_type)) {
        reply->type = "application/x-protobuf";
    } else if (source->reply_body) {
        /* 204 would hide the body. */
        reply->status = reply->status && reply->status != 204 ? reply->status : protocol->status ? 200 : 202;
        reply->type = source->reply_type;
        reply->body = span_of(source->reply_body);
    } else if (reply->status != 204 && reply->status != 205) {
        reply->type = protocol->reply_body ? JSON : NULL;
        reply->body = span_of(protocol->reply_body);
        return protocol->has_reply;
    }
    return true;
}

bool source_answer_probe(const SourceRequest *request, const Probe *probe, Arena *arena, SourceReply *reply)
{
    AnswerProbe *by_format = BY_FORMAT[request->source->format].answer_probe;
    AnswerProbe *by_signature = BY_SIGNATURE[request->source->verify];
    if ((by_format && by_format(request, probe, arena, reply)) ||
        (by_signature && by_signature(request, probe, arena, reply)))
        return true;
    /* Docker's Splunk driver sends OPTIONS first, and needs a 200. */
    *reply = (SourceReply){200};
    return !probe->below.size && strcmp(probe->method, "OPTIONS") == 0;
}
