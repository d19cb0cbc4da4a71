/* Every call that takes a struct with a reserved part, which is `o` among its arguments. The others
 * need not be valid, since the struct is refused first. */
#ifndef WEIR_TESTS_OPTIONS_CALLS_H
#define WEIR_TESTS_OPTIONS_CALLS_H

/* clang-format off */

/* Those that add to a graph: the call, the struct, and the arguments. */
#define GRAPH_CALLS(X)                                                                             \
    X(weir_actor_new_with, weir_actor_options, the.graph, o)                                       \
    X(weir_map_async, weir_async_options, stream(), (weir_typed_async){0}, o)                      \
    X(weir_bind, weir_datagram_options, the.graph, NULL, NULL, o)                                  \
    X(weir_read_directory, weir_directory_options, the.graph, NULL, o)                             \
    X(weir_read_fd, weir_read_options, the.graph, -1, o)                                           \
    X(weir_read_file, weir_read_options, the.graph, NULL, o)                                       \
    X(weir_write_fd, weir_write_options, stream(), -1, o)                                          \
    X(weir_write_file, weir_write_options, stream(), NULL, o)                                      \
    X(weir_follow_file, weir_follow_options, the.graph, NULL, o)                                   \
    X(weir_frame_lines, weir_frame_options, stream(), o)                                           \
    X(weir_frame_delimited, weir_frame_options, stream(), NULL, 0, o)                              \
    X(weir_frame_prefixed, weir_frame_options, stream(), 0, o)                                     \
    X(weir_frame_with, weir_frame_options, stream(), NULL, NULL, o)                                \
    X(weir_hub_new, weir_hub_options, stream(), o)                                                 \
    X(weir_from_hub, weir_from_hub_options, the.graph, NULL, o)                                    \
    X(weir_inspect, weir_inspect_options, the.graph, o)                                            \
    X(weir_update_by_key, weir_key_options, stream(), (weir_callback){0},                          \
      (weir_typed_update){0}, (weir_typed_close){0}, o)                                            \
    X(weir_fold_by_key, weir_key_options, stream(), (weir_callback){0},                            \
      (weir_typed_accumulate){0}, (weir_typed_close){0}, o)                                        \
    X(weir_fold_by_time, weir_time_window_options, stream(), (weir_callback){0},                   \
      (weir_typed_event_time){0}, 0, (weir_typed_accumulate){0}, (weir_typed_close){0}, o)         \
    X(weir_layer_add, weir_layer_kind, connection(), o, NULL, 0)                                   \
    X(weir_nats_publish, weir_nats_publish_options, stream(), &the.server, NULL, o)                \
    X(weir_nats_consume, weir_nats_consume_options, the.graph, &the.server, NULL, NULL, o)         \
    X(weir_nats_map, weir_nats_map_options, stream(), WEIR_TYPE(int), &the.server, NULL, o)        \
    X(weir_nats_serve_typed, weir_nats_serve_options, the.graph, &the.server, NULL,                \
      (weir_typed_map){0}, o)                                                                      \
    X(weir_nats_serve, weir_nats_serve_options, the.graph, &the.server, NULL, WEIR_TYPE(int),      \
      WEIR_TYPE(int), NULL, NULL, o)                                                               \
    X(weir_once, weir_once_options, the.graph, NULL, 0, WEIR_TYPE(int), NULL, NULL, o)             \
    X(weir_range, weir_operator_options, the.graph, 0, 0, o)                                       \
    X(weir_array, weir_operator_options, the.graph, WEIR_TYPE(int), NULL, 0, o)                    \
    X(weir_generate_typed, weir_callback_options, the.graph, (weir_typed_generate){0}, o)          \
    X(weir_generate, weir_callback_options, the.graph, WEIR_TYPE(int), NULL, NULL, o)              \
    X(weir_interval, weir_operator_options, the.graph, 0, o)                                       \
    X(weir_from_queue, weir_operator_options, the.graph, NULL, o)                                  \
    X(weir_map_typed, weir_callback_options, stream(), (weir_typed_map){0}, o)                     \
    X(weir_map, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, o)                    \
    X(weir_expand_typed, weir_callback_options, stream(), (weir_typed_expand){0}, o)               \
    X(weir_expand, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, o)                 \
    X(weir_scan_typed, weir_callback_options, stream(), (weir_typed_fold){0}, o)                   \
    X(weir_scan, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, NULL, o)             \
    X(weir_filter_typed, weir_operator_options, stream(), (weir_typed_test){0}, o)                 \
    X(weir_filter, weir_operator_options, stream(), NULL, NULL, o)                                 \
    X(weir_take_while_typed, weir_operator_options, stream(), (weir_typed_test){0}, o)             \
    X(weir_take_while, weir_operator_options, stream(), NULL, NULL, o)                             \
    X(weir_take_first, weir_operator_options, stream(), 0, o)                                      \
    X(weir_skip_first, weir_operator_options, stream(), 0, o)                                      \
    X(weir_map_parallel_typed, weir_callback_options, stream(), (weir_typed_map){0}, o)            \
    X(weir_map_parallel, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, o)           \
    X(weir_map_unordered_typed, weir_callback_options, stream(), (weir_typed_map){0}, o)           \
    X(weir_map_unordered, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, o)          \
    X(weir_map_by_key_typed, weir_callback_options, stream(), (weir_typed_key){0},                 \
      (weir_typed_map){0}, o)                                                                      \
    X(weir_map_by_key, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, NULL, o)       \
    X(weir_merge, weir_operator_options, the.graph, NULL, 0, o)                                    \
    X(weir_concat, weir_operator_options, the.graph, NULL, 0, o)                                   \
    X(weir_merge_sorted_by, weir_operator_options, the.graph, NULL, 0, (weir_typed_compare){0}, o) \
    X(weir_merge_sorted, weir_operator_options, the.graph, NULL, 0, NULL, NULL, o)                 \
    X(weir_zip_two, weir_operator_options, stream(), stream(), (weir_typed_zip){0}, o)             \
    X(weir_zip, weir_operator_options, the.graph, NULL, 0, WEIR_TYPE(int), NULL, NULL, o)          \
    X(weir_latest, weir_operator_options, the.graph, NULL, 0, (weir_typed_map){0}, o)              \
    X(weir_latest_two, weir_operator_options, stream(), stream(), (weir_typed_zip){0}, o)          \
    X(weir_join_sorted, weir_join_options, stream(), stream(), (weir_typed_compare){0},            \
      (weir_typed_zip){0}, o)                                                                      \
    X(weir_broadcast, weir_operator_options, stream(), NULL, 0, o)                                 \
    X(weir_balance, weir_operator_options, stream(), NULL, 0, o)                                   \
    X(weir_route_typed, weir_operator_options, stream(), NULL, 0, (weir_typed_key){0}, o)          \
    X(weir_route, weir_operator_options, stream(), NULL, 0, NULL, NULL, o)                         \
    X(weir_batch, weir_operator_options, stream(), 0, 0, o)                                        \
    X(weir_batch_by, weir_operator_options, stream(), (weir_typed_key){0}, 0, 0, 0, o)             \
    X(weir_throttle, weir_throttle_options, stream(), 0, 0, o)                                     \
    X(weir_timeout, weir_operator_options, stream(), 0, o)                                         \
    X(weir_debounce, weir_operator_options, stream(), 0, o)                                        \
    X(weir_drop_oldest, weir_operator_options, stream(), 0, NULL, o)                               \
    X(weir_drop_newest, weir_operator_options, stream(), 0, NULL, o)                               \
    X(weir_keep_latest, weir_operator_options, stream(), NULL, o)                                  \
    X(weir_recover_typed, weir_operator_options, stream(), (weir_typed_recover){0}, o)             \
    X(weir_recover, weir_operator_options, stream(), NULL, NULL, o)                                \
    X(weir_for_each_typed, weir_callback_options, stream(), (weir_typed_each){0}, o)               \
    X(weir_for_each, weir_callback_options, stream(), NULL, NULL, o)                               \
    X(weir_fold_typed, weir_callback_options, stream(), (weir_typed_fold){0}, o)                   \
    X(weir_fold, weir_callback_options, stream(), WEIR_TYPE(int), NULL, NULL, NULL, o)             \
    X(weir_into_promise, weir_operator_options, stream(), NULL, o)                                 \
    X(weir_port_new, weir_port_kind, weir_port_actor(stream()), o, NULL)                           \
    X(weir_process, weir_process_options, the.graph, stream(), NULL, o)                            \
    X(weir_publish, weir_publish_options, stream(), o)                                             \
    X(weir_publish_cold, weir_publish_options, the.graph, NULL, NULL, o)                           \
    X(weir_subscriber_new, weir_subscribe_options, the.graph, NULL, WEIR_TYPE(int), o)             \
    X(weir_subscribe, weir_subscribe_options, the.graph, (weir_publisher){0}, WEIR_TYPE(int), o)   \
    X(weir_graph_observe, weir_observer, the.graph, o)                                             \
    X(weir_connect, weir_socket_options, the.graph, NULL, NULL, o)                                 \
    X(weir_connect_by_name, weir_socket_options, the.graph, NULL, NULL, o)                         \
    X(weir_socket_adopt, weir_socket_options, the.graph, NULL, -1, o)                              \
    X(weir_listen, weir_listen_options, the.graph, NULL, NULL, NULL, NULL, o)                      \
    X(weir_listen_fd, weir_listen_options, the.graph, NULL, -1, NULL, NULL, o)                     \
    X(weir_flat_map, weir_callback_options, stream(), (weir_typed_stream){0}, o)                   \
    X(weir_flat_map_unordered, weir_callback_options, stream(), (weir_typed_stream){0}, o)         \
    X(weir_flatten, weir_operator_options, stream(), WEIR_TYPE(int), o)                            \
    X(weir_restart, weir_restart_options, the.graph, (weir_typed_stream){0}, o)                    \
    X(weir_restart_stage, weir_restart_options, stream(), (weir_typed_stream){0}, o)               \
    X(weir_restart_sink, weir_restart_options, stream(), (weir_typed_stream){0}, o)                \
    X(weir_tls_start, weir_tls_start_options, connection(), NULL, o)

/* The rest: the call, the struct, what it returns when it fails, and the arguments. */
#define OTHER_CALLS(X)                                                                             \
    X(weir_graph_new, weir_graph_options, NULL, o)                                                 \
    X(weir_latch_new, weir_promise_options, WEIR_EINVAL, &(weir_latch *){0},                       \
      &(weir_future *){0}, 0, o)                                                                   \
    X(weir_loop_new, weir_loop_options, NULL, o)                                                   \
    X(weir_nats_stream_add, weir_nats_stream_options, WEIR_EINVAL, &the.server, NULL, NULL, o)     \
    X(weir_pool_new, weir_pool_options, NULL, 0, 0, o)                                             \
    X(weir_budget_new, weir_pool_options, NULL, 0, o)                                              \
    X(weir_promise_new, weir_promise_options, WEIR_EINVAL, &(weir_promise *){0},                   \
      &(weir_future *){0}, WEIR_TYPE(int), o)                                                      \
    X(weir_queue_new, weir_queue_options, WEIR_EINVAL, &(weir_sender *){0},                        \
      &(weir_receiver *){0}, WEIR_TYPE(int), 0, o)                                                 \
    X(weir_caller_new, weir_caller_options, NULL, NULL, WEIR_TYPE(int), o)                         \
    X(weir_runtime_new, weir_runtime_options, NULL, o)                                             \
    X(weir_semaphore_new, weir_semaphore_options, NULL, 0, o)                                      \
    X(weir_tls_client_new, weir_tls_options, NULL, o)                                              \
    X(weir_tls_server_new, weir_tls_options, NULL, o)

/* clang-format on */

#endif
