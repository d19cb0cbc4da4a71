/* The free room of a stream that has limits, as a count of permits to publish.
 *
 * The permits come from asking the server about the stream. Every message that is stored after that
 * uses one up, also a message of another publisher, which shows as a step in the sequence numbers.
 *
 * Publishers cannot reserve room, so two may still try for the last of it, and one is refused. That
 * is harmless for a message that travels alone, but one behind it might be stored in its place. So
 * where that matters, a publisher has several messages under way only while they are a small share
 * of the room, and while more is left than the others could fill before its permits expire. */
#ifndef WEIR_NATS_ROOM_H
#define WEIR_NATS_ROOM_H

#include <nats/nats.h>
#include <weir/clock.h>

typedef struct stream_room {
    uint64_t messages, bytes; /* that were free, or UINT64_MAX */
    uint64_t measured_at;     /* the stream's last sequence number then */
    uint64_t sequence;        /* the latest that is known */
    size_t overhead;          /* what a message takes beside its payload, at most */
    size_t largest;           /* what each message since then is taken to need */
    bool cautious;            /* a refusal among several messages would do harm */
    weir_time expires;
} stream_room;

/* The room of a stream without limits. */
#define ENDLESS_ROOM                                                                               \
    ((stream_room){.messages = UINT64_MAX, .bytes = UINT64_MAX, .expires = WEIR_NEVER})

/* How long permits last. */
#define ROOM_LIFETIME (100 * WEIR_MS)

/* The room that `info` shows. Its `Subjects` are those of the one subject that is published to.
 * `old_server`: it is older than 2.10. */
stream_room weir__room_of(const jsStreamInfo *info, size_t overhead, bool old_server);

/* How many messages may be unacknowledged, counting one of `size` bytes that is to be sent at the
 * time `now`. With 0, the room has to be measured again. */
uint64_t weir__room_permits(stream_room *r, size_t size, weir_time now);

#endif
