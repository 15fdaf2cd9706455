/* A request to a path that several sources share. It becomes a job for each source that takes rows of it. */
#pragma once

#include "submit.h"

/* In place of submit_begin, for a request that has parts. */
void shared_path_begin(Request *request);
/* The Endpoint's `finish`: keeps this source's post, and goes on to the next source or stores them all. */
void shared_path_finish_part(Request *request);
/* Adds `jobs` to the JSON object that the reply has. */
void shared_path_list_jobs(Request *request);
