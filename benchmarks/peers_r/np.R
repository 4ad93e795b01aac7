# Rscript np.R SAMPLE CELLS OUT: np's cross-validated kernel estimate at the cells. Prints CPU-seconds.
suppressMessages(library(np))
options(np.messages = FALSE)
paths <- commandArgs(TRUE)
cells <- read.csv(paths[2])
as_ordered <- function(frame) {
  as.data.frame(Map(function(x, all) ordered(x, levels = min(all):max(all)), frame, cells))
}
sample <- as_ordered(read.csv(paths[1]))
seconds <- system.time(bandwidths <- npudensbw(dat = sample, okertype = "liracine"))
write(fitted(npudens(bws = bandwidths, tdat = sample, edat = as_ordered(cells))), paths[3], ncolumns = 1)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
