/* GASNet-EX's medium active messages. The smp conduit forks the other ranks itself. */
#include "harness/participant/channel.h"

#include <gasnetex.h>
#include <stdlib.h>

enum {
    HANDLER_DELIVER = GEX_AM_INDEX_BASE
};

static gex_TM_t team;
static struct channel self;

static void check(int result, const char *call)
{
    if (result != GASNET_OK)
        participant_die("%s: %s", call, gasnet_ErrorDesc(result));
}

static void on_message(gex_Token_t token, void *data, size_t size)
{
    (void)token;
    channel_deliver(&self, data, size);
}

static void send_messages(struct channel *channel, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        gex_AM_RequestMedium0(team, channel->index ^ 1, HANDLER_DELIVER, channel->out,
                              channel->size_out, GEX_EVENT_NOW, 0);
}

static void receive_messages(struct channel *channel)
{
    GASNET_BLOCKUNTIL(channel->missing == 0);
}

static void barrier(void)
{
    gasnet_barrier_notify(0, GASNET_BARRIERFLAG_ANONYMOUS);
    check(gasnet_barrier_wait(0, GASNET_BARRIERFLAG_ANONYMOUS), "gasnet_barrier_wait");
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    char ranks[16] = "";
    bench_append(ranks, sizeof ranks, "%u", participant_count());
    setenv("GASNET_PSHM_NODES", ranks, 1);
    setenv("GASNET_QUIET", "1", 1);

    gex_Client_t client;
    gex_EP_t endpoint;
    check(gex_Client_Init(&client, &endpoint, &team, "LULL_BENCH", &argc, &argv, 0),
          "gex_Client_Init");
    gex_AM_Entry_t handler = {.gex_index = HANDLER_DELIVER,
                              .gex_fnptr = (gex_AM_Fn_t)on_message,
                              .gex_flags = GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_MEDIUM};
    check(gex_EP_RegisterHandlers(endpoint, &handler, 1), "gex_EP_RegisterHandlers");
    gasnet_set_waitmode(participant_option("yields", 0) ? GASNET_WAIT_BLOCK : GASNET_WAIT_SPIN);
    barrier();

    self = (struct channel){
        .send = send_messages, .receive = receive_messages, .index = gex_TM_QueryRank(team)};
    channel_serve(&self);
    barrier();
    gasnet_exit(0);
}
