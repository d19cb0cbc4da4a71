#include "service.h"

/* The server discards the items of a job that was killed while there was no worker. A job that is
 * still alive then sends them again. */
#define MAX_AGE (3600 * WEIR_SECOND)

weir_status weir__service_init(service *s, const char *name, unsigned replicas) {
    TRY(weir__check_name("service name", name));
    (void)snprintf(s->name, sizeof s->name, "%s", name);
    (void)snprintf(s->stream, sizeof s->stream, "weir-map-%s", name);
    (void)snprintf(s->presence, sizeof s->presence, "weir.workers.%s", name);
    s->replicas = replicas;
    return weir__check_replicas(replicas);
}

void weir__service_subject(const service *s, const char *job, char subject[SUBJECT_SIZE]) {
    (void)snprintf(subject, SUBJECT_SIZE, "weir.map.%s.%s", s->name, job);
}

weir_status weir__service_open(const service *s, client *c) {
    char subject[SUBJECT_SIZE];
    weir__service_subject(s, "*", subject);
    return weir__stream_add(c, s->stream, subject,
                            &(weir_nats_stream_options){.replicas = s->replicas}, MAX_AGE);
}
