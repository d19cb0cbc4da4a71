/* An item that memcpy cannot move.
 * Says: weir moves items by memcpy */
#include <string>
#include <weir/weir.h>

#ifdef MISTAKE
typedef std::string text;
#else
typedef std::string *text;
#endif

weir_out *texts(weir_actor *actor) { return weir_out_new(actor, WEIR_TYPE(text)); }
