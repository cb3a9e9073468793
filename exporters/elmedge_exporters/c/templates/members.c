/* A member's scores.${"" if integer else " An overflow leaves them NAN or infinite."} */
static void run_member(int member, const feature_type *features, const encoded_type *inputs, score_type *outputs)
{
%% for run in runs
%% set call = "%s_run(member%s, features, inputs, outputs);" % (run.kernel, " - %d" % run.others if run.others else "")
%% if loop.length == 1
    ${call}
%% else
%% if loop.first
    if (member < ${run.end}) {
%% elif not loop.last
    } else if (member < ${run.end}) {
%% else
    } else {
%% endif
        ${call}
%% if loop.last
    }
%% endif
%% endif
%% endfor
%% if scored
    to_scores(outputs);
%% endif
}
