/* What the two ends of a remote map agree on.
 *
 * A service has one work-queue stream, and one consumer that its workers share. A job publishes its
 * items there under a subject of its own, and keeps them until their results have come. A result
 * goes straight to the job, which acknowledges the item in the worker's place: so a result that is
 * lost on the way is an item that is delivered again. If the job has gone, the server tells the
 * worker that nobody listens, and the worker ends the item. */
#ifndef WEIR_NATS_SERVICE_H
#define WEIR_NATS_SERVICE_H

#include "stream.h"

#define SERVICE_CONSUMER "workers"

/* The kind of address of a result: its tag is the status that `map` returned, and its number the
 * item's. Its data are the result, or the message of a failure. */
#define RESULT 'r'
/* The kind of a result's reply address, whose rest is the subject that acknowledges the item. */
#define NO_JOB 'u'

typedef struct service {
    char name[NAME_SIZE];
    char stream[STREAM_SIZE];
    char presence[STREAM_SIZE]; /* the subject that every worker listens to */
    unsigned replicas;
} service;

weir_status weir__service_init(service *s, const char *name, unsigned replicas);

/* Spells the subject of the items of `job`, which is a client's token or a wildcard. */
void weir__service_subject(const service *s, const char *job, char subject[SUBJECT_SIZE]);

/* Makes the stream if need be. */
weir_status weir__service_open(const service *s, client *c);

#endif
