/* libweir-io: files, pipes, sockets and signals, with backpressure to the far end. */
#ifndef WEIR_IO_H
#define WEIR_IO_H

#include <weir/datagram.h>
#include <weir/directory.h>
#include <weir/file.h>
#include <weir/follow.h>
#include <weir/frame.h>
#include <weir/layer.h>
#include <weir/loop.h>
#include <weir/process.h>
#include <weir/signals.h>
#include <weir/socket.h>
#include <weir/weir.h>

#endif
