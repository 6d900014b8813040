# Override any of these with --config KEY=VALUE, or --configfile. Paths are from the working folder.
data: [examples/molecules] # one input of dppack, or a list
model: examples/model.pt
out: results
options: "" # more options of dpstats, such as --model-branch NAME

pack_parts: 2
parts: 4
threads: 2 # of each job
device: cpu # or cuda, which asks for one GPU a part
valid_fraction: 0.2
other_mem_mb: 2000 # for the jobs that --plan does not cover
