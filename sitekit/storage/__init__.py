"""The site's SQLite store. No other package contains SQL."""
