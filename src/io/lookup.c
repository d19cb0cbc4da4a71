/* libuv's requests belong to the loop's thread, so both the start and the freeing are sent there.
 */
#include "lookup.h"

#include <stdio.h>

struct lookup {
    uv_getaddrinfo_t request;
    weir_loop *loop;
    loop_call start, give_up;
    bool given_up;
    char host[NI_MAXHOST], port[8];

    pthread_mutex_t lock; /* for what follows */
    weir_port *waiting;
    bool ended;
    int code;
    struct addrinfo *addresses;
};

static void destroy(lookup *self) {
    uv_freeaddrinfo(self->addresses);
    pthread_mutex_destroy(&self->lock);
    weir_deallocate(weir__loop_allocator(self->loop), self, sizeof *self);
}

static void on_result(uv_getaddrinfo_t *request, int code, struct addrinfo *addresses) {
    lookup *self = request->data;
    pthread_mutex_lock(&self->lock);
    self->ended = true;
    self->code = code;
    self->addresses = addresses;
    weir_port_wake(self->waiting);
    pthread_mutex_unlock(&self->lock);
    if (self->given_up) destroy(self);
}

static void start(void *context, uv_loop_t *uv) {
    lookup *self = context;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int code = uv_getaddrinfo(uv, &self->request, on_result, self->host, self->port, &hints);
    if (code) on_result(&self->request, code, NULL);
}

/* Only a request that no thread has begun can be cancelled. Its callback comes either way. */
static void give_up(void *context, uv_loop_t *uv) {
    lookup *self = context;
    self->given_up = true;
    if (self->ended)
        destroy(self);
    else
        uv_cancel((uv_req_t *)&self->request);
}

lookup *weir__lookup_new(weir_loop *loop, const host_and_port *name, weir_port *port) {
    lookup *self = weir_allocate(weir__loop_allocator(loop), sizeof *self, _Alignof(lookup));
    if (!self) {
        weir_fail(WEIR_ENOMEM, "out of memory to look up \"%s\"", name->host);
        return NULL;
    }
    *self = (lookup){.request.data = self,
                     .loop = loop,
                     .start = {.run = start, .context = self},
                     .give_up = {.run = give_up, .context = self},
                     .waiting = port};
    memcpy(self->host, name->host, strlen(name->host) + 1);
    snprintf(self->port, sizeof self->port, "%u", name->port);
    pthread_mutex_init(&self->lock, NULL);
    weir__loop_call(loop, &self->start);
    return self;
}

bool weir__lookup_has_ended(lookup *self) {
    pthread_mutex_lock(&self->lock);
    bool ended = self->ended;
    pthread_mutex_unlock(&self->lock);
    return ended;
}

const struct addrinfo *weir__lookup_result(const lookup *self) {
    char text[128];
    if (!self->code) return self->addresses;
    weir_fail(WEIR_EFAIL, "look up \"%s\": %s", self->host,
              uv_strerror_r(self->code, text, sizeof text));
    return NULL;
}

void weir__lookup_free(lookup *self) {
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    self->waiting = NULL;
    pthread_mutex_unlock(&self->lock);
    weir__loop_call(self->loop, &self->give_up);
}
