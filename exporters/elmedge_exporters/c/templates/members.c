/* A member's scores.${"" if integer else " An overflow leaves them NAN or infinite."} */
static void run_member(int member, const feature_type *features, const encoded_type *inputs, score_type *outputs)
{
%% for kernel, end, others in runs
    ${"" if loop.first else "} else "}${"" if loop.last else "if (member < %d) " % end}{
        ${kernel}_run(member${" - %d" % others if others else ""}, features, inputs, outputs);
%% endfor
    }
%% if scored
    to_scores(outputs);
%% endif
}
