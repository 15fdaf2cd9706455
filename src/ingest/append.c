/* Hands checked posts to their stores. */
#include "intake.h"

/* The path of nearly every post. It allocates nothing, and shares its flush with the others of this intake. */
static bool submit_one(Post *post, Intake *intake)
{
    const CachedQueue *cached = intake_queue(intake, post->queue, &post->error);
    if (!cached)
        return false;
    post->append.job.accepted_at = clock_wall();
    Spool *spool;
    bool is_taken = queue_append(post->queue, cached->view, &post->append, &spool, &post->error);
    if (!intake->unflushed.count || *VECTOR_LAST(&intake->unflushed) != spool)
        VECTOR_PUSH(&intake->unflushed, spool);
    return is_taken;
}

static bool submit_several(Post *const *posts, size_t count, Intake *intake)
{
    PostParts parts = {0};
    Micros now = clock_wall();
    for (size_t i = 0; i < count; i++) {
        posts[i]->append.job.accepted_at = now;
        VECTOR_PUSH(&parts, (PostPart){posts[i]->queue, &posts[i]->append});
    }
    intake->process->posted_at = clock_monotonic();
    bool is_taken = queues_append(&parts, &posts[0]->error);
    VECTOR_FREE(&parts);
    return is_taken;
}

bool posts_submit(Post *const *posts, size_t count, Intake *intake)
{
    return count == 1 ? submit_one(posts[0], intake) : submit_several(posts, count, intake);
}

bool post_drop_if_full(const Post *post)
{
    AUTO(QueueView) view = queue_view(post->queue);
    if (post->error.kind != ERROR_FULL || !view->settings || view->settings->when_full != FULL_DROP)
        return false;
    queue_add_dropped(post->queue, post->append.job.rows);
    return true;
}
