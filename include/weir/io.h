/* libweir-io: files, pipes, sockets and signals, with backpressure to the far end. */
#ifndef WEIR_IO_H
#define WEIR_IO_H

#include <weir/directory.h>
#include <weir/file.h>
#include <weir/frame.h>
#include <weir/loop.h>
#include <weir/signals.h>
#include <weir/socket.h>
#include <weir/weir.h>

#endif
