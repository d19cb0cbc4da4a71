/* What the macros of type.h and typed.h expand to. None of it is for direct use. */
#ifndef WEIR_MACROS_H
#define WEIR_MACROS_H

#include <weir/type.h>

/* ---- Types ---- */

struct weir_bytes;

#ifdef __cplusplus
#include <type_traits>

template <typename T> struct weir_movable {
    static_assert(
        std::is_trivially_copyable<T>::value || /* or, as a std::pair, only assigns by hand */
            (std::is_trivially_move_constructible<T>::value &&
             std::is_trivially_destructible<T>::value),
        "weir moves items by memcpy, so carry a pointer to this type instead");
    static const size_t size = sizeof(T);
};
inline const weir_type *weir_type_address(const weir_type &type) { return &type; }
/* What this file has declared for a T, in any namespace and at any place, or else null. */
template <typename T> static inline const weir_type *&weir_declared_type() {
    static const weir_type *type;
    return type;
}

#define WEIR_TEMPORARY_(...) weir_type_address(weir_type __VA_ARGS__)
#define WEIR_DECLARE_TYPE_(name, T)                                                                \
    __attribute__((unused)) static const bool weir_has_##name = (WEIR_DECLARED_(T) = &(name))

#define WEIR_MEMBERS_(T, drop, clone, weigh)                                                       \
    { #T, weir_movable < T> ::size, alignof(T), drop, clone, weigh }
#define WEIR_UNLESS_BYTES_(T, type) (std::is_same<T, weir_bytes>::value ? &weir_bytes_type : (type))
#define WEIR_UNLESS_NULL_(given, Pointer, function)                                                \
    (sizeof(static_cast<Pointer>(given)) && /* which refuses a function of another type */         \
             std::is_function<std::remove_pointer<decltype(given)>::type>::value                   \
         ? (function)                                                                              \
         : nullptr)
#define WEIR_MAY_BE_DECLARED_(T) static_assert(true, "")
#define WEIR_DECLARED_(T) weir_declared_type<T>()
#else
#define WEIR_TEMPORARY_(...) (&(const weir_type)__VA_ARGS__)
#define WEIR_DECLARE_TYPE_(name, T) WEIR_MAY_BE_DECLARED_(T) = &(name)

#define WEIR_MEMBERS_(T, drop, clone, weigh)                                                       \
    { #T, sizeof(T), _Alignof(T), drop, clone, weigh }
#define WEIR_UNLESS_BYTES_(T, type)                                                                \
    _Generic((__typeof__(T) *)0, struct weir_bytes * : &weir_bytes_type, default : (type))
#define WEIR_UNLESS_NULL_(given, Pointer, function)                                                \
    (sizeof(struct {                                                                               \
         _Static_assert(_Generic((given), Pointer : 1, void * : 1, default : 0),                   \
                        #given " must be a " #Pointer);                                            \
         char weir_unused;                                                                         \
     }) && _Generic((given), void * : 0, default : 1)                                              \
         ? (function)                                                                              \
         : NULL)
/* A tentative definition, which stays NULL unless the same file also has a real one. Its name is
 * made from the type's, without a first word such as `struct`. All types that start with a word of
 * the language share one, which is taken, and the rest of their spelling is thrown away. */
#define WEIR_MAY_BE_DECLARED_(T) __attribute__((unused)) static const weir_type *WEIR_DECLARED_(T)
#define WEIR_DECLARED_(T) WEIR_JOIN_(weir_type_of_, WEIR_NAME_IN_(WEIR_WORD_##T))
#define WEIR_NAME_IN_(...) WEIR_FIRST_(__VA_ARGS__, 0)
#define WEIR_JOIN_(a, b) WEIR_PASTE_(a, b)
#define WEIR_PASTE_(a, b) a##b
#define WEIR_WORD_struct
#define WEIR_WORD_union
#define WEIR_WORD_enum
#define WEIR_WORD_char what_needs_a_typedef,
#define WEIR_WORD_const what_needs_a_typedef,
#define WEIR_WORD_double what_needs_a_typedef,
#define WEIR_WORD_float what_needs_a_typedef,
#define WEIR_WORD_int what_needs_a_typedef,
#define WEIR_WORD_long what_needs_a_typedef,
#define WEIR_WORD_short what_needs_a_typedef,
#define WEIR_WORD_signed what_needs_a_typedef,
#define WEIR_WORD_unsigned what_needs_a_typedef,
#define WEIR_WORD_void what_needs_a_typedef,
__attribute__((unused)) static const weir_type *weir_type_of_what_needs_a_typedef = NULL;
#endif

/* ---- Callbacks ---- */

/* In C, picks the form of a call that has two. Whatever is not an argument of the untyped form is
 * checked against the typed one. */
#define WEIR_EITHER_(name, argument, Untyped)                                                      \
    _Generic((argument), Untyped * : (name), weir_type * : (name), void * : (name), default : name##_typed)

/* A body is declared before it is defined, so that the compiler compares the two. C++ would take a
 * function with other parameters for an overload, which it cannot do for a member. */
#ifdef __cplusplus
#define WEIR_DECLARE_BODY_(name, Function)                                                         \
    namespace {                                                                                    \
    struct weir_body_##name {                                                                      \
        static Function call;                                                                      \
    };                                                                                             \
    }
#define WEIR_BODY_(name) weir_body_##name::call
#define WEIR_STATIC_
#else
#define WEIR_DECLARE_BODY_(name, Function) static Function weir_body_##name;
#define WEIR_BODY_(name) weir_body_##name
#define WEIR_STATIC_ static
#endif

#define WEIR_LIST_(...) __VA_ARGS__
#define WEIR_FIRST_(first, ...) first
#define WEIR_THIRD_(first, second, third, ...) third

/* The last arguments of a macro are `Context` or `Context, State`. */
#define WEIR_LANE_(what, ...) WEIR_THIRD_(__VA_ARGS__, what##2_, what##1_, 0)(__VA_ARGS__)
#define WEIR_PARAMETERS1_(Context) Context *
#define WEIR_PARAMETERS2_(Context, State) Context *, State *
#define WEIR_ARGUMENTS1_(Context) (Context *)weir_state
#define WEIR_ARGUMENTS2_(Context, State)                                                           \
    (Context *)weir_lane_context(weir_state), (State *)weir_state
#define WEIR_STATE_SIZE1_(Context) 0
#define WEIR_STATE_SIZE2_(Context, State) sizeof(State)

/* The shapes of callback. Each picks what its body returns, what becomes of that, the parameters
 * that it is bound with before its context, and what else its weir_callback says. */
#define WEIR_PLAIN_(pick, Result) pick(weir_status, (), (), (void)0)
#define WEIR_BATCHES_(pick, Result) pick(weir_status, (), (), weir_bound.takes_batches = true)
#define WEIR_TOTAL_(pick, Result)                                                                  \
    pick(weir_status, (), (Result const *weir_initial, ), weir_bound.initial = weir_initial,       \
         WEIR_COPY_TOTAL_(Result))
#define WEIR_ANSWER_(pick, Result) pick(Result, (WEIR_OK; weir_results[weir_taken] =), (), (void)0)
#define WEIR_RETURNS_(returns, ...) returns
#define WEIR_BECOMES_(returns, becomes, ...) WEIR_LIST_ becomes
#define WEIR_BOUND_WITH_(returns, becomes, parameters, ...) WEIR_LIST_ parameters
#define WEIR_SAYS_(returns, becomes, parameters, ...) WEIR_FIRST_(__VA_ARGS__, 0)
/* A shape may also have a statement to follow each call. */
#define WEIR_THEN_(returns, becomes, parameters, ...) WEIR_THIRD_(0, __VA_ARGS__, (void)0, 0)
#define WEIR_COPY_TOTAL_(Total)                                                                    \
    if (weir_run.copies)                                                                           \
    __builtin_memcpy((void *)((Total *)weir_run.copies + weir_made), weir_results, sizeof(Total))

#define WEIR_BATCH_(Item)                                                                          \
    (Item const *)weir_bundle_items((weir_bundle *)weir_run.items),                                \
        ((const weir_bundle *)weir_run.items)->count

#define WEIR_CALLBACK_(Kind, name, Item, Other, Result, shape, parameters, arguments, ...)         \
    typedef shape(WEIR_RETURNS_, Result)                                                           \
        weir_function_##name(WEIR_LIST_ parameters, WEIR_LANE_(WEIR_PARAMETERS, __VA_ARGS__));     \
    WEIR_DECLARE_BODY_(name, weir_function_##name)                                                 \
    WEIR_LOOP_(name, Item, Result, shape, arguments, __VA_ARGS__)                                  \
    WEIR_HOOKS_(name, Result, __VA_ARGS__)                                                         \
    WEIR_BINDER_(Kind, name, Item, Other, Result, shape, __VA_ARGS__)                              \
    WEIR_STATIC_ inline __attribute__((always_inline)) shape(WEIR_RETURNS_, Result) WEIR_BODY_(name)

/* The loop is a function of its own, since compilers heed `restrict` only on parameters. */
#define WEIR_LOOP_(name, Item, Result, shape, arguments, ...)                                      \
    static inline weir_status weir_loop_##name(weir_calls *weir_asked,                             \
                                               Item const *__restrict weir_items,                  \
                                               Result *__restrict weir_results) {                  \
        const weir_calls weir_run = *weir_asked;                                                   \
        void *const weir_state = weir_run.state;                                                   \
        weir_status weir_said = WEIR_OK;                                                           \
        size_t weir_taken = 0, weir_made = 0;                                                      \
        (void)weir_items, (void)weir_results;                                                      \
        for (; weir_taken < weir_run.count; weir_taken++) {                                        \
            weir_said = shape(WEIR_BECOMES_, Result)                                               \
                WEIR_BODY_(name)(WEIR_LIST_ arguments, WEIR_LANE_(WEIR_ARGUMENTS, __VA_ARGS__));   \
            shape(WEIR_THEN_, Result);                                                             \
            if (weir_said != WEIR_OK && weir_said != weir_run.goes_on) break;                      \
            weir_made += weir_said == WEIR_OK;                                                     \
        }                                                                                          \
        weir_asked->taken = weir_taken;                                                            \
        weir_asked->made = weir_made;                                                              \
        return weir_taken < weir_run.count ? weir_said : WEIR_OK;                                  \
    }                                                                                              \
    static weir_status weir_run_##name(weir_calls *weir_asked) {                                   \
        return weir_loop_##name(weir_asked, (Item const *)weir_asked->items,                       \
                                (Result *)weir_asked->results);                                    \
    }

#define WEIR_TYPE_OF_(T, plain)                                                                    \
    (WEIR_DECLARED_(T) ? WEIR_DECLARED_(T) : WEIR_UNLESS_BYTES_(T, plain))

#define WEIR_BINDER_(Kind, label, Item, Other, Result, shape, ...)                                 \
    WEIR_MAY_BE_DECLARED_(Item);                                                                   \
    WEIR_MAY_BE_DECLARED_(Other);                                                                  \
    WEIR_MAY_BE_DECLARED_(Result);                                                                 \
    __attribute__((unused)) static inline Kind label(                                              \
        shape(WEIR_BOUND_WITH_, Result) WEIR_FIRST_(__VA_ARGS__, 0) * weir_context) {              \
        static const weir_type weir_types[] = {WEIR_MEMBERS_(Item, NULL, NULL, NULL),              \
                                               WEIR_MEMBERS_(Other, NULL, NULL, NULL),             \
                                               WEIR_MEMBERS_(Result, NULL, NULL, NULL)};           \
        weir_callback weir_bound = {#label,                                                        \
                                    weir_run_##label,                                              \
                                    (void *)weir_context,                                          \
                                    NULL,                                                          \
                                    WEIR_TYPE_OF_(Item, &weir_types[0]),                           \
                                    WEIR_TYPE_OF_(Other, &weir_types[1]),                          \
                                    WEIR_TYPE_OF_(Result, &weir_types[2]),                         \
                                    WEIR_LANE_(WEIR_STATE_SIZE, __VA_ARGS__),                      \
                                    false,                                                         \
                                    NULL};                                                         \
        shape(WEIR_SAYS_, Result);                                                                 \
        Kind weir_typed = {weir_bound};                                                            \
        return weir_typed;                                                                         \
    }

/* The types of a callback's init, finish and last, and a function that calls whichever it gets. */
#define WEIR_HOOKS_(name, Result, ...)                                                             \
    typedef weir_status weir_init_##name(WEIR_LANE_(WEIR_PARAMETERS, __VA_ARGS__)),                \
        weir_finish_##name(weir_status, WEIR_LANE_(WEIR_PARAMETERS, __VA_ARGS__)),                 \
        weir_last_of_##name(weir_status, Result *, WEIR_LANE_(WEIR_PARAMETERS, __VA_ARGS__));      \
    __attribute__((unused)) static inline weir_status weir_hook_##name(                            \
        weir_init_##name *weir_init, weir_finish_##name *weir_finish,                              \
        weir_last_of_##name *weir_last, void *weir_state, weir_status weir_outcome,                \
        void *weir_result) {                                                                       \
        if (weir_init) return weir_init(WEIR_LANE_(WEIR_ARGUMENTS, __VA_ARGS__));                  \
        if (weir_finish)                                                                           \
            return weir_finish(weir_outcome, WEIR_LANE_(WEIR_ARGUMENTS, __VA_ARGS__));             \
        return weir_last(weir_outcome, (Result *)weir_result,                                      \
                         WEIR_LANE_(WEIR_ARGUMENTS, __VA_ARGS__));                                 \
    }

#define WEIR_HOOK_(name, Function, parameters, call)                                               \
    WEIR_DECLARE_BODY_(name, Function)                                                             \
    static weir_status name parameters { return call; }                                            \
    WEIR_STATIC_ weir_status WEIR_BODY_(name)

#endif
