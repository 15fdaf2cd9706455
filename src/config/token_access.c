/* Says which queues and sources a token may use. */
#include "config/config.h"

bool token_lists(Names list, const char *name)
{
    return names_contain(list, "*") || names_contain(list, name);
}

bool token_has_all_queues(const TokenConfig *token)
{
    return !token || names_contain(token->queues, "*");
}

bool token_has_queue(const TokenConfig *token, const char *queue)
{
    return token_has_all_queues(token) || (queue && names_contain(token->queues, queue));
}

bool token_may_use_source(const TokenConfig *token, const SourceConfig *source)
{
    return token->sources.count ? token_lists(token->sources, source->name) : token_lists(token->queues, source->queue);
}

static bool checks_senders(const Config *config, const char *queue)
{
    VECTOR_EACH (source, &config->sources)
        if ((source->verify || source->paths->reads_claims) && strcmp(source->queue, queue) == 0)
            return true;
    return false;
}

bool token_check_public_post(const TokenConfig *token, const Config *config, const char *queue,
                             const SourceConfig *source, Error *err)
{
    if (source && names_contain(token->sources, source->name))
        return true;
    if (source && source->job.callback)
        return error_set(err, ERROR_FORBIDDEN,
                         "this source has a callback, so a public token must name it, as in sources = %s",
                         source->name);
    const QueueConfig *settings = names_contain(token->queues, queue) ? NULL : config_queue(config, queue);
    bool skips_check = settings && !(source && source->paths->reads_claims) && checks_senders(config, queue);
    if (!skips_check && !(settings && (settings->url || settings->on_failure)))
        return true;
    return error_set(err, ERROR_FORBIDDEN, "%s, so a public token must name it, as in %s = %s",
                     skips_check ? "a source checks who sends this queue's rows" : "this queue has a url or on_failure",
                     source ? "sources" : "queues", source ? source->name : queue);
}

/* Any other mode, and a function, could show a stranger what is stored already. */
bool token_gets_returned(const TokenConfig *token, const QueueConfig *queue)
{
    return queue->returning.count && (!token || !token->public || (queue->table && queue->mode == MODE_INSERT));
}
