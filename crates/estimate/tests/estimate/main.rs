mod backtest;
mod campaigns;
mod cluster;
mod live;
