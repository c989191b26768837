mod compilation;
mod lit;
mod llc;
