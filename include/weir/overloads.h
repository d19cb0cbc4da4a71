/* Gives the typed and the untyped form of an operator one name. operators.h includes it. */
#ifndef WEIR_OVERLOADS_H
#define WEIR_OVERLOADS_H

#include <weir/operators.h>

#ifdef __cplusplus
inline weir_out *weir_generate(weir_graph *graph, weir_typed_generate generate,
                               const weir_callback_options *options) {
    return weir_generate_typed(graph, generate, options);
}
inline weir_out *weir_map(weir_out *stream, weir_typed_map map,
                          const weir_callback_options *options) {
    return weir_map_typed(stream, map, options);
}
inline weir_out *weir_expand(weir_out *stream, weir_typed_expand expand,
                             const weir_callback_options *options) {
    return weir_expand_typed(stream, expand, options);
}
inline weir_out *weir_scan(weir_out *stream, weir_typed_fold fold,
                           const weir_callback_options *options) {
    return weir_scan_typed(stream, fold, options);
}
inline weir_out *weir_filter(weir_out *stream, weir_typed_test test,
                             const weir_operator_options *options) {
    return weir_filter_typed(stream, test, options);
}
inline weir_out *weir_take_while(weir_out *stream, weir_typed_test test,
                                 const weir_operator_options *options) {
    return weir_take_while_typed(stream, test, options);
}
inline weir_out *weir_map_parallel(weir_out *stream, weir_typed_map map,
                                   const weir_callback_options *options) {
    return weir_map_parallel_typed(stream, map, options);
}
inline weir_out *weir_map_unordered(weir_out *stream, weir_typed_map map,
                                    const weir_callback_options *options) {
    return weir_map_unordered_typed(stream, map, options);
}
inline weir_out *weir_map_by_key(weir_out *stream, weir_typed_key key, weir_typed_map map,
                                 const weir_callback_options *options) {
    return weir_map_by_key_typed(stream, key, map, options);
}
inline void weir_route(weir_out *stream, weir_out **branches, size_t count, weir_typed_key route,
                       const weir_operator_options *options) {
    weir_route_typed(stream, branches, count, route, options);
}
inline weir_out *weir_recover(weir_out *stream, weir_typed_recover recover,
                              const weir_operator_options *options) {
    return weir_recover_typed(stream, recover, options);
}
inline void weir_for_each(weir_out *stream, weir_typed_each each,
                          const weir_callback_options *options) {
    weir_for_each_typed(stream, each, options);
}
inline weir_out *weir_fold(weir_out *stream, weir_typed_fold fold,
                           const weir_callback_options *options) {
    return weir_fold_typed(stream, fold, options);
}
#else
#define weir_generate(first, second, ...)                                                          \
    WEIR_EITHER_(weir_generate, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_map(first, second, ...)                                                               \
    WEIR_EITHER_(weir_map, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_expand(first, second, ...)                                                            \
    WEIR_EITHER_(weir_expand, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_scan(first, second, ...)                                                              \
    WEIR_EITHER_(weir_scan, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_filter(first, second, ...)                                                            \
    WEIR_EITHER_(weir_filter, second, weir_test_fn)(first, second, __VA_ARGS__)
#define weir_take_while(first, second, ...)                                                        \
    WEIR_EITHER_(weir_take_while, second, weir_test_fn)(first, second, __VA_ARGS__)
#define weir_map_parallel(first, second, ...)                                                      \
    WEIR_EITHER_(weir_map_parallel, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_map_unordered(first, second, ...)                                                     \
    WEIR_EITHER_(weir_map_unordered, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_map_by_key(first, second, ...)                                                        \
    WEIR_EITHER_(weir_map_by_key, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_recover(first, second, ...)                                                           \
    WEIR_EITHER_(weir_recover, second, weir_recover_fn)(first, second, __VA_ARGS__)
#define weir_for_each(first, second, ...)                                                          \
    WEIR_EITHER_(weir_for_each, second, weir_each_fn)(first, second, __VA_ARGS__)
#define weir_fold(first, second, ...)                                                              \
    WEIR_EITHER_(weir_fold, second, const weir_type)(first, second, __VA_ARGS__)
#define weir_route(stream, branches, count, route, ...)                                            \
    WEIR_EITHER_(weir_route, route, weir_key_fn)(stream, branches, count, route, __VA_ARGS__)
#endif

#endif
